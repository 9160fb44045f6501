"""float32 lower bounds on costs, which skip most exact costs when bounding boxes fail in high dimensions.

A squared distance is |a|² + |b|² − 2 a·b, and only the last term depends on the pair. Each row's norm term is
reduced by more than its share of the rounding error, so a bound never exceeds the exact cost.
"""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.points import Space
from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.jit.simd_float32 import (
    FLOAT32_LANES,
    add_abs_difference,
    add_cost_where_unequal,
    add_product,
    broadcast_scalar,
    load_vector,
    select_if_less,
    store_vector,
)
from flowtool.jit.simd_float64 import LANES
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray

_MAX_MAGNITUDE = 1e15
"""Clipping to this keeps squares finite, and can only reduce distances."""
_NONNEGATIVE_MASK = 2**31 - 1
"""Masking an index lets the compiler drop the check for a negative one."""


class LowerBoundEncoder(NamedTuple):
    """Converts scaled rows to the float32 form from which lower bounds are computed."""

    columns: IndexArray
    """The column indices, numeric columns first."""
    numeric_count: int
    center: FloatArray
    fill_values: FloatArray
    """The substitute for a missing value in each column. It is never farther from a value than NaN counts as."""
    mismatch_costs: Float32Array
    """`Space.mismatch_costs` in the order of `columns`, with 0 for the numeric columns."""
    manhattan: bool

    @classmethod
    def from_values(cls, finite_values: FloatArray, fill_values: FloatArray, space: Space) -> LowerBoundEncoder:
        """Center on an approximate median of the rows, since rounding error grows with distance from the center."""
        is_nominal = space.category_counts > 0
        center = np.where(is_nominal, 0, np.median(finite_values[:: len(finite_values) // 32 + 1], axis=0))
        columns = np.argsort(is_nominal, kind="stable")
        mismatch_costs = np.where(is_nominal, space.mismatch_costs, 0)[columns].astype(np.float32)
        return cls(columns, int((~is_nominal).sum()), center, fill_values, mismatch_costs, space.manhattan)

    def encode(self, values: FloatArray) -> Float32Array:
        """Return the scaled `values` in float32, with each row's norm term as an extra last column."""
        out = np.empty((len(values), len(self.columns) + 1), np.float32)
        _encode_rows(self, values, out)
        return out


@compile_kernel
def _encode_rows(encoder: LowerBoundEncoder, values: FloatArray, out: Float32Array) -> None:
    column_count, max_nominal_cost = len(encoder.columns), 0.0
    for slot in range(encoder.numeric_count, column_count):
        max_nominal_cost += encoder.mismatch_costs[slot]
    for row in range(len(values)):
        norm = 0.0
        for slot in range(column_count):
            j = encoder.columns[slot]
            value = encoder.fill_values[j] if np.isnan(values[row, j]) else values[row, j]
            out[row, slot] = value = min(max(value - encoder.center[j], -_MAX_MAGNITUDE), _MAX_MAGNITUDE)
            norm += 0.0 if slot >= encoder.numeric_count else abs(value) if encoder.manhattan else value * value
        error_bound = (column_count + 8) * 2.0**-22 * (max_nominal_cost + norm) + 1e-30
        out[row, column_count] = (0.0 if encoder.manhattan else norm) - error_bound


@compile_inline
def load_query_lane(
    encoder: LowerBoundEncoder, float32_rows: Float32Array, row: int, packet: Float32Array, lane: int
) -> None:
    """Copy `float32_rows[row]` to `packet[:, lane]`, with the factor −2 on the Euclidean dot-product terms."""
    for j in range(len(packet)):
        packet[j, lane] = float32_rows[row, j] * (-2 if j < encoder.numeric_count and not encoder.manhattan else 1)


@compile_inline
def list_nonzero_columns(encoder: LowerBoundEncoder, packet: Float32Array, nonzero_columns: IndexArray) -> None:
    """List the numeric columns that affect the dot products of each vector of `packet`.

    Each line of `nonzero_columns` receives the columns of one vector, and their count as its last item.
    """
    for vector in range(len(nonzero_columns)):
        count = 0
        for j in range(0 if encoder.manhattan else encoder.numeric_count):
            is_nonzero = False
            for lane in range(vector * FLOAT32_LANES, (vector + 1) * FLOAT32_LANES):
                is_nonzero |= packet[j, lane] != 0
            nonzero_columns[vector, count] = j
            count += is_nonzero
        nonzero_columns[vector, -1] = count


@compile_inline
def fill_lower_bounds(
    encoder: LowerBoundEncoder,
    packet: Float32Array,
    nonzero_columns: IndexArray,
    float32_rows: Float32Array,
    start: int,
    stop: int,
    bounds: Float32Array,
) -> None:
    """Fill `bounds` with a lower bound on the cost from each lane of `packet` to `float32_rows[start:stop]`.

    The range is extended to a multiple of four rows.
    """
    column_count, ones = len(encoder.columns), broadcast_scalar(np.float32(1))
    for lane in range(0, LANES, FLOAT32_LANES):
        min_cost = broadcast_scalar(np.float32(np.inf))
        for row in range(start, stop, 4):
            p, q, r, s = float32_rows[row], float32_rows[row + 1], float32_rows[row + 2], float32_rows[row + 3]
            a = broadcast_scalar(p[column_count])
            b = broadcast_scalar(q[column_count])
            c = broadcast_scalar(r[column_count])
            d = broadcast_scalar(s[column_count])
            for index in range(nonzero_columns[lane // FLOAT32_LANES, -1]):
                j = nonzero_columns[lane // FLOAT32_LANES, index] & _NONNEGATIVE_MASK
                queries = load_vector(packet, j * LANES + lane)
                a, b = add_product(a, queries, broadcast_scalar(p[j])), add_product(b, queries, broadcast_scalar(q[j]))
                c, d = add_product(c, queries, broadcast_scalar(r[j])), add_product(d, queries, broadcast_scalar(s[j]))
            for j in range(encoder.numeric_count if encoder.manhattan else 0):
                queries = load_vector(packet, j * LANES + lane)
                a = add_abs_difference(a, queries, broadcast_scalar(p[j]))
                b = add_abs_difference(b, queries, broadcast_scalar(q[j]))
                c = add_abs_difference(c, queries, broadcast_scalar(r[j]))
                d = add_abs_difference(d, queries, broadcast_scalar(s[j]))
            for j in range(np.uint64(encoder.numeric_count), np.uint64(column_count)):
                queries = load_vector(packet, np.int64(j) * LANES + lane)
                mismatch_cost = broadcast_scalar(encoder.mismatch_costs[j])
                a = add_cost_where_unequal(a, queries, broadcast_scalar(p[j]), mismatch_cost)
                b = add_cost_where_unequal(b, queries, broadcast_scalar(q[j]), mismatch_cost)
                c = add_cost_where_unequal(c, queries, broadcast_scalar(r[j]), mismatch_cost)
                d = add_cost_where_unequal(d, queries, broadcast_scalar(s[j]), mismatch_cost)
            for total in a, b, c, d:
                min_cost = select_if_less(total, min_cost, total, min_cost)
        store_vector(bounds, lane, add_product(min_cost, load_vector(packet, column_count * LANES + lane), ones))
