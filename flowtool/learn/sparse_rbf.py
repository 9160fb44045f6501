"""Sums of RBF kernel values that skip the inputs at their usual value: absent labels and imputed numbers."""

from typing import NamedTuple

import numpy as np

from flowtool.jit.decorators import compile_fastmath_kernel
from flowtool.jit.simd_float64 import LANES, add, load_vector, multiply, store_vector
from flowtool.jit.vector_math import compute_exp
from flowtool.utils.allocation import allocate_aligned
from flowtool.utils.typing import FloatArray

_MAX_TERM_COUNT = 200
"""With more nonzero inputs and machines for each vector, a dense matrix product is faster."""


class SupportVectorTiles(NamedTuple):
    center: FloatArray
    """The median of each input. Subtracting it changes no distance, and makes most indicators 0."""
    tiles: FloatArray
    """[tile, input, lane]: the centered vectors, and as a last input their squared norm."""
    coefficients: FloatArray
    """[tile, machine, lane]"""
    term_count: int
    """The mean number of multiplications for each row and vector."""

    @classmethod
    def from_vectors(cls, vectors: FloatArray, coefficients: FloatArray) -> SupportVectorTiles | None:
        """Return None if `vectors` are too dense for `sum_kernel_values`."""
        sample = vectors[:: len(vectors) // 256 + 1]
        center = np.sort(sample, axis=0)[len(sample) // 2]
        term_count = np.count_nonzero(sample != center) // len(sample) + coefficients.shape[1]
        if term_count > _MAX_TERM_COUNT:
            return None
        centered = vectors - center
        norms = np.einsum("ij,ij->i", centered, centered)
        return cls(
            center, _build_tiles(np.column_stack([centered, norms])), _build_tiles(coefficients), int(term_count)
        )

    def sum_kernel_values(self, matrix: FloatArray, gamma: float) -> FloatArray:
        """Return [row, machine]: the sums of exp(−`gamma`·|row − vector|²) times the vectors' coefficients."""
        sums = np.zeros((len(matrix), self.coefficients.shape[1]))
        _add_kernel_values(matrix - self.center, self.tiles, self.coefficients, float(gamma), sums)
        return sums


def _build_tiles(matrix: FloatArray) -> FloatArray:
    padded = np.pad(matrix, [(0, -len(matrix) % LANES), (0, 0)]).reshape(-1, LANES, matrix.shape[1]).mT
    tiles = allocate_aligned(padded.shape, np.float64)
    tiles[:] = padded
    return tiles


@compile_fastmath_kernel
def _add_kernel_values(
    matrix: FloatArray, tiles: FloatArray, coefficients: FloatArray, gamma: float, sums: FloatArray
) -> None:
    row_count, input_count = matrix.shape
    offsets, factors = np.empty(matrix.size + 1, np.int64), np.empty(matrix.size + 1)
    ends, norms, values, term_count = np.empty(row_count, np.int64), np.empty(row_count), np.empty(LANES), 0
    for row in range(row_count):
        norm = 0.0
        for j in range(input_count):
            offsets[term_count], factors[term_count] = j * LANES, -2 * matrix[row, j]
            term_count += matrix[row, j] != 0
            norm += matrix[row, j] * matrix[row, j]
        ends[row], norms[row] = term_count, norm
    for tile in range(len(tiles)):
        tile_start, first_term = tile * (input_count + 1) * LANES, 0
        for row in range(row_count):
            costs = add(load_vector(tiles, tile_start + input_count * LANES), norms[row])
            for term in range(np.uint64(first_term), np.uint64(ends[row])):
                costs = add(costs, multiply(load_vector(tiles, tile_start + offsets[term]), factors[term]))
            first_term = ends[row]
            store_vector(values, 0, costs)
            for lane in range(len(values)):
                values[lane] = compute_exp(-gamma * (0.0 if values[lane] < 0 else values[lane]))
            for machine in range(sums.shape[1]):
                total = 0.0
                for lane in range(LANES):
                    total += values[lane] * coefficients[tile, machine, lane]
                sums[row, machine] += total
