"""Random forests (Breiman, 2001)."""

import math
from dataclasses import dataclass

import numpy as np

from flowtool.learn.training_set import TrainingSet
from flowtool.learn.trees.histogram_tree import BinnedTrainingSet, DepthFirstOptions
from flowtool.learn.trees.tree import Tree
from flowtool.utils.parallel import ProgressCallback, imap_parallel, make_cancellation_only_callback

_MAX_FULLY_GROWN_SIZE = 400_000
"""Above this product of rows and statistics per node, the default leaf size grows, which bounds the forest's size."""


@dataclass(frozen=True)
class ForestOptions:
    tree_count: int = 100
    sampled_feature_count: int | None = None
    max_depth: int | None = None
    min_leaf_row_count: float | None = None
    sample_fraction: float = 1
    seed: int = 1


def fit_random_forest(
    training_set: TrainingSet, options: ForestOptions, progress_callback: ProgressCallback
) -> list[Tree]:
    """Grow each tree on its own bootstrap sample, in which a row's chance is proportional to its weight."""
    binned_set = BinnedTrainingSet.from_training_set(training_set, progress_callback)
    (feature_count, row_count), weights = training_set.features.values.shape, training_set.weights
    # Weka's default is log2 + 1. Breiman's, which are larger on wide tables, are the square root and a third.
    default_feature_count = max(
        feature_count.bit_length(), math.isqrt(feature_count) if training_set.class_count else feature_count // 3
    )
    growth_options = DepthFirstOptions(
        max_depth=options.max_depth,
        sampled_feature_count=options.sampled_feature_count or default_feature_count,
        min_leaf_hessian=options.min_leaf_row_count
        or math.ceil(row_count * max(4, training_set.class_count) / _MAX_FULLY_GROWN_SIZE),
    )
    sample_size = max(1, int(np.count_nonzero(weights) * options.sample_fraction))
    probabilities = None if (weights == weights[0]).all() else weights / weights.sum()
    check_cancellation = make_cancellation_only_callback(progress_callback)

    def fit_tree(index: int) -> Tree:
        generator = np.random.default_rng([options.seed % 2**64, index])
        if probabilities is None:
            counts = np.bincount(generator.integers(row_count, size=sample_size), minlength=row_count)
        else:
            counts = generator.multinomial(sample_size, probabilities)
        seed = int(generator.integers(2**62))
        return binned_set.fit_tree(counts.astype(np.float64), growth_options, seed, check_cancellation)

    trees = []
    for tree in imap_parallel(fit_tree, range(options.tree_count), progress_callback):
        trees.append(tree)
        progress_callback(len(trees) / options.tree_count)
    return trees
