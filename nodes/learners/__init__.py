"""Nodes that fit a classifier or a regression model."""
