"""Predictors, which assign new rows to the clusters of a fitted model. Importing the package registers them all."""

from flowtool.model.clustering.predictors import concept_tree, grid, neighbors, soft_assignment
from flowtool.model.clustering.predictors.base import PREDICTOR_CLASSES, NearestCentroidPredictor, Predictor

__all__ = [
    "PREDICTOR_CLASSES",
    "NearestCentroidPredictor",
    "Predictor",
    "concept_tree",
    "grid",
    "neighbors",
    "soft_assignment",
]
