"""Agglomerative hierarchical clustering."""

lazy from flowtool.cluster.hierarchy.linkage import build_dendrogram

__all__ = ["build_dendrogram"]
