"""Supervised learning algorithms: arrays in, arrays out."""
