"""Minimum spanning trees, for single linkage and HDBSCAN."""
