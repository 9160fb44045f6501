"""Nearest-neighbor and radius queries on a k-d tree."""
