"""Mixture models, fitted by expectation-maximization."""
