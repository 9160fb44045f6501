"""Density-based clustering: DBSCAN and HDBSCAN."""

lazy from flowtool.cluster.density.dbscan import NeighborIndex
lazy from flowtool.cluster.density.hdbscan import fit_hdbscan
lazy from flowtool.cluster.density.parameter_selection import (
    RadiusEstimate,
    choose_radius,
    suggest_min_points,
    suggest_neighbor_count,
)

__all__ = [
    "NeighborIndex",
    "RadiusEstimate",
    "choose_radius",
    "fit_hdbscan",
    "suggest_min_points",
    "suggest_neighbor_count",
]
