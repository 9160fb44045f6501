"""Synthetic data generators, each of which returns the values and their ground-truth labels."""

import numpy as np


def _compute_circle_points(angles):
    return np.cos(angles), np.sin(angles)


def make_interlocked_rings(rng, rows):
    groups, (x, y) = np.arange(rows) % 2, _compute_circle_points(rng.uniform(0, 2 * np.pi, rows))
    return np.c_[x + groups, y * (1 - groups), y * groups] + rng.normal(0, 0.07, (rows, 3)), groups


def make_core_and_shell(rng, rows, columns=3):
    groups, values = np.arange(rows) % 2, rng.normal(size=(rows, columns))
    shell = values / np.linalg.norm(values, axis=1, keepdims=True) * rng.normal(1, 0.03, (rows, 1))
    return np.where(groups[:, None], shell, values * 0.1), groups


def make_parallel_curves(rng, rows):
    groups, steps = np.arange(rows) % 4, np.arange(rows) // 4 / (rows // 4)
    return np.c_[steps, 0.25 * np.sin(6 * steps + rng.uniform(0, 6)) + groups * 0.3], groups


def make_double_helix(rng, rows):
    groups, angles = np.arange(rows) % 2, np.arange(rows) // 2 / rows * 24
    return np.c_[*_compute_circle_points(angles + np.pi * groups + rng.uniform(0, 6)), angles], groups


def make_anisotropic_blobs(rng, rows, columns=6):
    groups = np.arange(rows) % 5
    values = rng.normal(size=(rows, columns)) * rng.uniform(0.4, 1.4, (5, columns))[groups]
    return values + 9 * np.eye(5, columns)[groups], groups


def make_noisy_moons(rng, rows):
    groups, (x, y) = np.arange(rows) % 2, _compute_circle_points(rng.uniform(0, np.pi, rows))
    values = np.c_[np.where(groups, 1 - x, x), np.where(groups, 0.5 - y, y)] + rng.normal(0, 0.06, (rows, 2))
    values[: rows // 20], groups[: rows // 20] = rng.uniform((-1.5, -1), (2.5, 1.5), (rows // 20, 2)), -1
    return values, groups


def make_squares(rng, rows):
    groups = np.arange(rows) % 16
    return rng.random((rows, 2)) + np.c_[groups % 4, groups // 4] * 1.6, groups


SHAPE_GENERATORS = (
    make_interlocked_rings,
    make_core_and_shell,
    make_parallel_curves,
    make_double_helix,
    make_anisotropic_blobs,
    make_noisy_moons,
    make_squares,
)


def make_subspace_clusters(rng, rows, subspaces, noise=0.0, columns=20):
    """Generate uniform rows in which each group is concentrated in the columns of its entry in `subspaces`."""
    values, groups = rng.random((rows, columns)), rng.integers(len(subspaces), size=rows)
    groups[rng.random(rows) < noise] = -1
    centers = rng.permuted(np.tile(np.linspace(0.15, 0.85, len(subspaces)), (columns, 1)), axis=1)
    for group, dimensions in enumerate(map(list, subspaces)):
        member_rows = np.flatnonzero(groups == group)
        values[np.ix_(member_rows, dimensions)] = rng.normal(
            centers[dimensions, group], 0.03, (len(member_rows), len(dimensions))
        )
    return values, groups
