"""Limits that a node and its predictor share. They are here so that declaring the node imports no predictors."""

MAX_NEIGHBOR_COUNT = 1000
MIN_FUZZINESS, MAX_FUZZINESS = 1.01, 10.0
