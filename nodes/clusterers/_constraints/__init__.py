"""Constraint input and conflict messages of Constrained K-Means."""
