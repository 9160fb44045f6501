"""Trees in a model file. Only the leaves' weights and values are stored, and a large tree's arrays are compressed."""

import base64
import zlib
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainValidator

from flowtool.language import tr
from flowtool.learn.trees.tree import (
    ALL_BRANCHES,
    LABEL_SET_SPLIT,
    LEAF,
    MULTIWAY_SPLIT,
    THRESHOLD_SPLIT,
    Tree,
    compute_offsets,
)
from flowtool.model.serialization.json_encoder import to_json_value
from flowtool.utils.document_format import Document
from flowtool.utils.typing import IndexArray

_MAX_UNCOMPRESSED_NODE_COUNT = 127
_MAX_ARRAY_BYTES = 2**28
_DTYPES = {
    "split_kinds": "<i1",
    "features": "<i4",
    "child_counts": "<i4",
    "missing_branches": "<i1",
    "thresholds": "<f8",
    "label_set_sizes": "<i4",
    "label_codes": "<i4",
    "weights": "<f8",
    "values": "<f8",
}


@to_json_value.register
def _serialize_tree(tree: Tree) -> Document:
    kinds = tree.split_kinds
    arrays: dict[str, NDArray[Any]] = {
        "split_kinds": kinds,
        "features": tree.features[kinds != LEAF],
        "child_counts": tree.child_counts[kinds != LEAF],
        "missing_branches": tree.missing_branches[kinds != LEAF],
        "thresholds": tree.thresholds[kinds == THRESHOLD_SPLIT],
        "label_set_sizes": np.diff(tree.label_offsets)[kinds == LABEL_SET_SPLIT],
        "label_codes": tree.label_codes,
        "weights": tree.weights[kinds == LEAF],
        "values": tree.values[kinds == LEAF].ravel(),
    }
    if tree.node_count <= _MAX_UNCOMPRESSED_NODE_COUNT:
        return arrays
    return {
        key: base64.b64encode(zlib.compress(array.astype(_DTYPES[key]).tobytes(), 3)).decode()
        for key, array in arrays.items()
    }


def _parse_tree(document: Any) -> Tree:
    """Return a tree whose structure is safe to traverse. `is_tree_valid_for` checks it against the columns."""
    try:
        return _build_tree({key: _parse_array(document[key], dtype) for key, dtype in _DTYPES.items()})
    except KeyError, TypeError, ValueError, OverflowError, zlib.error:
        raise ValueError(tr("its arrays do not describe a tree")) from None


JsonTree = Annotated[Tree, PlainValidator(_parse_tree)]


def is_tree_valid_for(tree: Tree, label_counts: IndexArray, output_count: int) -> bool:
    """Return whether each split suits the type of its feature, and the leaves have `output_count` values."""
    is_split = tree.split_kinds != LEAF
    features, kinds = tree.features[is_split], tree.split_kinds[is_split]
    if tree.values.shape[1] != output_count or not ((features >= 0) & (features < len(label_counts))).all():
        return False
    split_label_counts = label_counts[features]
    code_limits = split_label_counts.repeat(np.diff(tree.label_offsets)[is_split])
    return bool(
        ((kinds == THRESHOLD_SPLIT) == (split_label_counts == 0)).all()
        and (tree.child_counts[is_split] == split_label_counts)[kinds == MULTIWAY_SPLIT].all()
        and ((tree.label_codes >= 0) & (tree.label_codes < code_limits)).all()
    )


def has_class_probabilities(tree: Tree) -> bool:
    leaf_values = tree.values[tree.split_kinds == LEAF]
    return bool((leaf_values >= 0).all() and (abs(leaf_values.sum(axis=1) - 1) < 1e-6).all())


def _parse_array(value: Any, dtype: str) -> NDArray[Any]:
    if isinstance(value, str):
        decompressor = zlib.decompressobj()
        array = np.frombuffer(decompressor.decompress(base64.b64decode(value), _MAX_ARRAY_BYTES), dtype)
        _require(decompressor.eof)
    else:
        array = np.array(value, dtype)
    _require(array.ndim == 1 and np.isfinite(array).all())
    return array


def _build_tree(arrays: Mapping[str, NDArray[Any]]) -> Tree:
    kinds = arrays["split_kinds"].copy()
    is_leaf, is_split = kinds == LEAF, kinds != LEAF

    def expand(key: str, mask: NDArray[np.bool_]) -> NDArray[Any]:
        _require(len(arrays[key]) == np.count_nonzero(mask))
        expanded = np.zeros(len(kinds), _DTYPES[key])
        expanded[mask] = arrays[key]
        return expanded

    child_counts, missing_branches = expand("child_counts", is_split), expand("missing_branches", is_split)
    label_set_sizes, weights = expand("label_set_sizes", kinds == LABEL_SET_SPLIT), expand("weights", is_leaf)
    _require(((kinds >= LEAF) & (kinds <= MULTIWAY_SPLIT) & (label_set_sizes >= 0) & (weights >= 0)).all())
    _require(
        ((child_counts >= 2) & (missing_branches >= ALL_BRANCHES) & (missing_branches < child_counts))[is_split].all()
    )
    is_two_way = (kinds == THRESHOLD_SPLIT) | (kinds == LABEL_SET_SPLIT)
    _require((child_counts == 2 + (missing_branches == 2))[is_two_way].all())
    _require(child_counts.sum(dtype=np.int64) == len(kinds) - 1)
    _require(label_set_sizes.sum(dtype=np.int64) == len(arrays["label_codes"]))
    child_offsets = compute_offsets(child_counts, 1)
    # Every node but the root then has exactly one parent, which comes before it.
    _require((child_offsets[:-1] > np.arange(len(kinds))).all())
    leaf_values = arrays["values"].reshape(np.count_nonzero(is_leaf), -1)
    _require(leaf_values.size)
    values = np.zeros((len(kinds), leaf_values.shape[1]))
    values[is_leaf] = leaf_values
    tree = Tree(
        kinds,
        expand("features", is_split),
        expand("thresholds", kinds == THRESHOLD_SPLIT),
        missing_branches,
        child_offsets,
        compute_offsets(label_set_sizes, 0),
        arrays["label_codes"].copy(),
        weights,
        values,
    )
    with np.errstate(over="ignore", invalid="ignore"):
        tree = tree.with_aggregated_leaves()
    _require(np.isfinite(tree.weights[0]) and (tree.weights[missing_branches == ALL_BRANCHES] > 0).all())
    return tree


def _require(condition: object) -> None:
    if not condition:
        raise ValueError
