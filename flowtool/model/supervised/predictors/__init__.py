"""The predictors of supervised models. Importing a module registers its predictors."""

from flowtool.model.supervised.predictors.base import PREDICTOR_CLASSES, SupervisedPredictor
from flowtool.model.supervised.predictors.linear import LinearRegressionPredictor, LogisticPredictor
from flowtool.model.supervised.predictors.naive_bayes import NaiveBayesPredictor
from flowtool.model.supervised.predictors.naive_bayes_variants import (
    BinnedNaiveBayesPredictor,
    KernelNaiveBayesPredictor,
)
from flowtool.model.supervised.predictors.nearest_neighbors import NearestNeighborsPredictor
from flowtool.model.supervised.predictors.neural_network import NeuralNetworkPredictor
from flowtool.model.supervised.predictors.one_r import OneRPredictor
from flowtool.model.supervised.predictors.svm import SvmPredictor
from flowtool.model.supervised.predictors.trees import (
    AdaBoostPredictor,
    DecisionTreePredictor,
    GradientBoostingPredictor,
    RandomForestPredictor,
    TreePredictor,
)
from flowtool.model.supervised.predictors.zero_r import ZeroRPredictor

__all__ = [
    "PREDICTOR_CLASSES",
    "AdaBoostPredictor",
    "BinnedNaiveBayesPredictor",
    "DecisionTreePredictor",
    "GradientBoostingPredictor",
    "KernelNaiveBayesPredictor",
    "LinearRegressionPredictor",
    "LogisticPredictor",
    "NaiveBayesPredictor",
    "NearestNeighborsPredictor",
    "NeuralNetworkPredictor",
    "OneRPredictor",
    "RandomForestPredictor",
    "SupervisedPredictor",
    "SvmPredictor",
    "TreePredictor",
    "ZeroRPredictor",
]
