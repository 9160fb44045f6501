"""Rasterization of scatter plots with millions of points."""
