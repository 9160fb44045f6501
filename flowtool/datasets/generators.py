"""Synthetic blobs and rings with ground-truth groups."""

import numpy as np
from numpy.typing import NDArray

from flowtool.data.column import NOISE_LABEL, Column, ColumnType, Role
from flowtool.data.table import Table
from flowtool.utils.parallel import ProgressCallback, ignore_progress

GROUP_COLUMN = "group"
"""The name of the column that holds each row's ground-truth group."""

_MIN_CENTER_DISTANCE = 8
_CANDIDATE_COUNT = 30
_RING_WIDTH = 0.08
_NOISE_MARGIN = 0.05


def generate_blobs(
    row_count: int,
    column_count: int,
    group_count: int,
    spread: float,
    seed: int,
    progress_callback: ProgressCallback = ignore_progress,
    noise_fraction: float = 0,
) -> Table:
    """Generate isotropic Gaussian blobs with standard deviation `spread`. The two nearest centers are 8 apart."""
    rng = np.random.default_rng(seed)
    centers, min_distance = rng.uniform(-1, 1, (1, column_count)), np.inf
    for _ in range(group_count - 1):
        progress_callback()
        # Choose the candidate farthest from the existing centers, which spaces them evenly.
        candidates = rng.uniform(-1, 1, (_CANDIDATE_COUNT, column_count))
        distances = np.linalg.norm(candidates[:, None] - centers, axis=2).min(axis=1)
        centers, min_distance = np.vstack([centers, candidates[distances.argmax()]]), min(min_distance, distances.max())
    group_codes = _draw_group_codes(row_count, group_count, rng)
    features: list[NDArray[np.float64]] = []
    for coordinates in centers.T * (_MIN_CENTER_DISTANCE / min_distance):
        progress_callback(len(features) / column_count)
        features.append(rng.normal(0, spread, row_count) + coordinates.take(group_codes))
    return _build_table_with_noise(
        "synthetic-blobs", features, group_codes, group_count, noise_fraction, rng, progress_callback
    )


def generate_rings(
    row_count: int,
    group_count: int,
    spread: float,
    seed: int,
    progress_callback: ProgressCallback = ignore_progress,
    noise_fraction: float = 0,
) -> Table:
    """Generate concentric rings of radius 1, 2, 3, …, which K-Means cannot separate."""
    rng = np.random.default_rng(seed)
    group_codes = _draw_group_codes(row_count, group_count, rng)
    radii, angles = rng.normal(1, spread * _RING_WIDTH, row_count) + group_codes, rng.uniform(0, 2 * np.pi, row_count)
    features = []
    for trig_function in np.cos, np.sin:
        progress_callback()
        features.append(radii * trig_function(angles))
    return _build_table_with_noise(
        "synthetic-rings", features, group_codes, group_count, noise_fraction, rng, progress_callback
    )


def _draw_group_codes(row_count: int, group_count: int, rng: np.random.Generator) -> NDArray[np.int32]:
    group_codes = rng.integers(group_count, size=row_count, dtype=np.int32)
    group_codes[:group_count] = np.arange(min(row_count, group_count))  # so that no group is empty
    return group_codes


def _build_table_with_noise(
    name: str,
    features: list[NDArray[np.float64]],
    group_codes: NDArray[np.int32],
    group_count: int,
    noise_fraction: float,
    rng: np.random.Generator,
    progress_callback: ProgressCallback,
) -> Table:
    """Build the table, replacing the last `noise_fraction` of the rows with uniform noise around the groups."""
    labels = [f"group{index}" for index in range(group_count)]
    if noise_count := round(noise_fraction * len(group_codes)):
        for column in features:
            progress_callback()
            margin = _NOISE_MARGIN * np.ptp(column)
            column[-noise_count:] = rng.uniform(column.min() - margin, column.max() + margin, noise_count)
        group_codes[-noise_count:] = group_count
        labels.append(NOISE_LABEL)
    names = ["x", "y"] if len(features) == 2 else [f"x{index + 1}" for index in range(len(features))]
    group_column = Column(GROUP_COLUMN, ColumnType.NOMINAL, tuple(labels), Role.CLASS)
    return Table.from_columns(
        [*(Column(column_name, ColumnType.NUMERIC) for column_name in names), group_column],
        [*features, group_codes],
        name=name,
    )
