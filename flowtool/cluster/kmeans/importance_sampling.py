"""Importance sampling of a very long table, independent of its row order and partitioning.

A row's random number is derived from its content hash, so duplicates are sampled together. Omitting a frequent
row would then omit all its weight, so a count-min sketch (Cormode and Muthukrishnan 2005) finds the frequent
rows, and they are always sampled.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool import store
from flowtool.cluster.distance import compute_costs_to_centroid
from flowtool.cluster.points import Points
from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray

type HashArray = NDArray[np.uint64]

EXACT_HASH_BITS = 20
"""The low bits of a row hash, which depend on the last bits of the values. Sampling ignores them."""

_MIN_HASH_BITS = 10
_SKETCH_BITS = 16
_MAX_HASH = np.uint64(2**64 - 1)
_EMPTY_WEIGHTS = np.empty(0)


class WeightedRows(NamedTuple):
    rows: IndexArray
    hashes: HashArray
    weights: FloatArray


class _MinHashCountMinSketch(NamedTuple):
    """A mergeable summary of the rows of nonzero weight."""

    min_hashes: HashArray
    """The smallest hash for each value of the top `_MIN_HASH_BITS` bits, or `_MAX_HASH` if there is none."""
    min_hash_rows: IndexArray
    """The rows of `min_hashes`, which are a uniform sample of the distinct rows."""
    bucket_weights: FloatArray
    """The count-min sketch: the total weight in each bucket of two hash functions."""

    def merge(self, other: _MinHashCountMinSketch) -> _MinHashCountMinSketch:
        return _MinHashCountMinSketch(
            np.minimum(self.min_hashes, other.min_hashes),
            np.where(other.min_hashes < self.min_hashes, other.min_hash_rows, self.min_hash_rows),
            self.bucket_weights + other.bucket_weights,
        )

    def estimate_distinct_count(self) -> float:
        """Estimate from `min_hashes`: the minimum of n uniform numbers has a mean of 1 / (n + 1)."""
        minima = (self.min_hashes << np.uint64(_MIN_HASH_BITS)) * 2.0**-64
        return len(minima) / float(minima.mean())


class _SamplingParameters(NamedTuple):
    """A row's probability is weight × (base_rate + cost_rate × its cost to `median_row`), or 1 if it is frequent."""

    median_row: FloatArray
    base_rate: float
    cost_rate: float
    bucket_weights: Float32Array
    max_infrequent_weight: float
    """A row is frequent if its weight, as `bucket_weights` bounds it, exceeds this."""


@compile_inline
def _get_count_min_bucket_indices(row_hash: np.uint64) -> tuple[np.uint64, np.uint64]:
    shift = np.uint64(64 - _SKETCH_BITS)
    return row_hash >> shift, (row_hash >> np.uint64(EXACT_HASH_BITS)) * np.uint64(0x9E3779B97F4A7C15) >> shift


@compile_inline
def _get_count_min_weight_bound(bucket_weights: Float32Array, row_hash: np.uint64) -> float:
    """Return an upper bound on the total weight of the rows with `row_hash`."""
    first_bucket, second_bucket = _get_count_min_bucket_indices(row_hash)
    return float(min(bucket_weights[0, first_bucket], bucket_weights[1, second_bucket]))


@compile_kernel
def _fill_count_min_weight_bounds(bucket_weights: Float32Array, hashes: HashArray, bounds: FloatArray) -> None:
    for index in range(len(hashes)):
        bounds[index] = _get_count_min_weight_bound(bucket_weights, hashes[index])


@compile_inline
def _derive_uniform_from_hash(row_hash: np.uint64) -> float:
    """Return a number in [0, 1) that is independent of the row's buckets."""
    bits = (row_hash >> np.uint64(EXACT_HASH_BITS)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@compile_kernel
def _fill_sketch(hashes: HashArray, weights: FloatArray, first_row: int, sketch: _MinHashCountMinSketch) -> None:
    min_hashes, min_hash_rows, bucket_weights = sketch
    for row in range(len(hashes)):
        row_hash, weight = hashes[row], weights[row] if len(weights) else 1.0
        first_bucket, second_bucket = _get_count_min_bucket_indices(row_hash)
        bucket_weights[0, first_bucket] += weight
        bucket_weights[1, second_bucket] += weight
        prefix = row_hash >> np.uint64(64 - _MIN_HASH_BITS)
        if row_hash < min_hashes[prefix] and weight:
            min_hashes[prefix], min_hash_rows[prefix] = row_hash, first_row + row


def _sketch_partition(partition: Points, hashes: HashArray, first_row: int) -> _MinHashCountMinSketch:
    sketch = _MinHashCountMinSketch(
        np.full(2**_MIN_HASH_BITS, _MAX_HASH), np.zeros(2**_MIN_HASH_BITS, np.int64), np.zeros((2, 2**_SKETCH_BITS))
    )
    _fill_sketch(hashes, _EMPTY_WEIGHTS if partition.weights is None else partition.weights, int(first_row), sketch)
    return sketch


def _compute_sampling_parameters(
    points: Points, sketch: _MinHashCountMinSketch, sample_size: int
) -> _SamplingParameters:
    """Allot 40% of `sample_size` by weight, 40% by cost to the approximate median row, and 20% to frequent rows."""
    has_row = sketch.min_hashes < _MAX_HASH
    pilot_sample = Points(points.space, [points.take(sketch.min_hash_rows[has_row])])
    median_row = np.sort(pilot_sample.blocks[0], axis=0)[len(pilot_sample) // 2]
    mean_cost = float(compute_costs_to_centroid(pilot_sample, median_row).mean())
    sample_fraction = sample_size / sketch.estimate_distinct_count()
    # Round to float32, because the last bits of a sum of weights depend on the row order.
    bucket_weights = sketch.bucket_weights.astype(np.float32)
    base_rate = 0.4 * sample_fraction * len(points) / float(np.float32(sketch.bucket_weights[0].sum()))
    weight_bounds = np.empty(len(pilot_sample))
    _fill_count_min_weight_bounds(bucket_weights, sketch.min_hashes[has_row], weight_bounds)
    threshold = np.quantile(weight_bounds, 1 - 0.2 * sample_fraction, method="lower") if sample_fraction < 1 else 0
    cost_rate = base_rate / mean_cost if mean_cost else 0.0
    return _SamplingParameters(median_row, base_rate, cost_rate, bucket_weights, float(threshold))


@compile_kernel
def _fill_sample(
    hashes: HashArray,
    weights: FloatArray,
    costs: FloatArray,
    first_row: int,
    rule: _SamplingParameters,
    out: WeightedRows,
) -> int:
    """Fill `out` with the sampled rows and their inverse-probability weights. Return their count."""
    _, base_rate, cost_rate, bucket_weights, max_infrequent_weight = rule
    sampled_rows, sampled_hashes, sampled_weights = out
    count = 0
    for row in range(len(hashes)):
        row_hash, weight = hashes[row], weights[row] if len(weights) else 1.0
        is_frequent = _get_count_min_weight_bound(bucket_weights, row_hash) > max_infrequent_weight
        # An integer, so that sums of the sampled weights are exact in any order.
        inverse_probability = np.rint(1 / (weight * (base_rate + cost_rate * costs[row])))
        inverse_probability = 1.0 if is_frequent | (not inverse_probability > 1) else inverse_probability
        sampled_rows[count], sampled_hashes[count] = first_row + row, row_hash
        sampled_weights[count] = weight * inverse_probability
        count += (weight > 0) & (_derive_uniform_from_hash(row_hash) * inverse_probability < 1)
    return count


@compile_kernel
def _compact_duplicates(sample: WeightedRows, hash_table: IndexArray) -> int:
    """Move the first row of each hash to the front of `sample`, with the total weight. Return their count.

    `hash_table` is zeroed, with a power-of-two length above that of `sample`. It receives each index plus 1.
    """
    rows, hashes, weights = sample
    count, mask = 0, np.uint64(len(hash_table) - 1)
    for index in range(len(rows)):
        slot = hashes[index] & mask
        while hash_table[slot] and hashes[hash_table[slot] - 1] != hashes[index]:
            slot = slot + np.uint64(1) & mask
        if hash_table[slot]:
            weights[hash_table[slot] - 1] += weights[index]
        else:
            rows[count], hashes[count], weights[count] = rows[index], hashes[index], weights[index]
            count += 1
            hash_table[slot] = count
    return count


def _merge_duplicates(samples: Sequence[WeightedRows]) -> WeightedRows:
    """Concatenate `samples` and merge the rows of equal hash. A single sample is modified in place."""
    merged = samples[0] if len(samples) == 1 else WeightedRows(*map(np.concatenate, zip(*samples, strict=True)))
    count = _compact_duplicates(merged, np.zeros(1 << (len(merged.rows) * 3 // 2).bit_length(), np.int64))
    return WeightedRows(merged.rows[:count].copy(), merged.hashes[:count].copy(), merged.weights[:count].copy())


def _sample_partition(
    rule: _SamplingParameters, progress_callback: ProgressCallback, partition: Points, hashes: HashArray, first_row: int
) -> WeightedRows:
    costs = compute_costs_to_centroid(partition, rule.median_row, progress_callback)
    out = WeightedRows(np.empty(len(hashes), np.int64), np.empty_like(hashes), np.empty(len(hashes)))
    weights = _EMPTY_WEIGHTS if partition.weights is None else partition.weights
    count = _fill_sample(hashes, weights, costs, int(first_row), rule, out)
    return _merge_duplicates([WeightedRows(out.rows[:count], out.hashes[:count], out.weights[:count])])


def sample_by_importance(
    points: Points, hashes: Sequence[HashArray], sample_size: int, progress_callback: ProgressCallback
) -> WeightedRows:
    """Return about `sample_size` distinct rows, or all if there are fewer, weighted to represent `points`.

    `hashes` holds the row hashes of each partition. Only the order of the result depends on the row order.
    """
    arguments = points.partitions, hashes, store.get_row_offsets(points.partitions)
    sketch = reduce(
        _MinHashCountMinSketch.merge,
        store.imap_partitions(_sketch_partition, *arguments, progress_callback=progress_callback),
    )
    sample_partition = partial(
        _sample_partition,
        _compute_sampling_parameters(points, sketch, sample_size),
        store.get_progress_callback_if_in_memory(points.partitions, progress_callback),
    )
    samples: list[WeightedRows] = []
    for sample in store.imap_partitions(sample_partition, *arguments, progress_callback=progress_callback):
        samples.append(sample)
        # Every partition can repeat the same rows, so merge early to bound the memory.
        if sum(len(pending.rows) for pending in samples[1:]) > 2 * sample_size:
            samples = [_merge_duplicates(samples)]
    merged = samples[0] if len(samples) == 1 else _merge_duplicates(samples)
    # The last bits of a sum of fractional weights depend on the row order.
    mantissas, exponents = np.frexp(merged.weights)
    return merged._replace(weights=np.ldexp(mantissas.astype(np.float32).astype(np.float64), exponents))
