"""Grid-based subspace clustering."""

lazy from flowtool.cluster.grid.binning import assign_grid_clusters
lazy from flowtool.cluster.grid.subspace_search import GridClusters, find_grid_clusters

__all__ = ["GridClusters", "assign_grid_clusters", "find_grid_clusters"]
