"""Depth-first search for frequent itemsets on bitsets (Zaki's Eclat).

Items are ranked from the rarest. The search for the itemsets that begin with a rare item uses only the transactions
that contain it, so its bitsets are short. Common items share bitsets of all transactions, which are built once.
"""

import numpy as np
from numpy.typing import NDArray

from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.intrinsics import count_set_bits
from flowtool.jit.simd_float32 import prefetch_element
from flowtool.utils.typing import IndexArray, LabelArray, Mask

PARENT, ITEM, COUNT, SIZE = range(4)
"""The rows of the prefix tree's array. Node 0 is the empty set."""
_BLOCK_WORD_COUNT = 128
_PREFETCH_DISTANCE = 12


@disable_refcounting
@compile_inline
def _prefetch_entry(
    entry_items: LabelArray, entry_transactions: LabelArray, entries_by_item: IndexArray, index: int
) -> None:
    """Start loading the transaction of an entry that follows `index` in `entries_by_item`."""
    entry = entries_by_item[min(index + _PREFETCH_DISTANCE, len(entries_by_item) - 1)]
    prefetch_element(entry_items, entry)
    prefetch_element(entry_transactions, entry)


@disable_refcounting
@compile_inline
def _count_intersection(prefix: IndexArray, prefix_count: int, bitset: IndexArray, min_count: int) -> int:
    """Return the number of bits in both `prefix` and `bitset`, or early any number below `min_count`."""
    count = prefix_count
    for start in range(0, len(prefix), _BLOCK_WORD_COUNT):
        removed_count = 0
        for word in range(np.uint64(start), np.uint64(min(start + _BLOCK_WORD_COUNT, len(prefix)))):
            removed_count += count_set_bits(prefix[word] & ~bitset[word])
        count -= removed_count
        if count < min_count:
            break
    return count


@compile_kernel
def build_bitsets(
    entry_items: LabelArray, entry_transactions: LabelArray, first_item: int, bitsets: IndexArray
) -> None:
    """Set the bit of each transaction in `bitsets` [item - `first_item`, word], for the items from `first_item`."""
    for entry in range(len(entry_items)):
        if entry_items[entry] >= first_item:
            transaction = np.int64(entry_transactions[entry])
            bitsets[entry_items[entry] - first_item, transaction >> 6] |= 1 << (transaction & 63)


@compile_kernel
def group_entries_by_item(entry_items: LabelArray, item_starts: IndexArray) -> IndexArray:
    """Return the indices of `entry_items` sorted by item, with a counting sort."""
    cursors, entries = item_starts.copy(), np.empty(len(entry_items), np.int64)
    for entry in range(len(entry_items)):
        entries[cursors[entry_items[entry]]] = entry
        cursors[entry_items[entry]] += 1
    return entries


@compile_kernel
def mine_prefix_tree(
    entry_items: LabelArray,
    entry_transactions: LabelArray,
    entries_by_item: IndexArray,
    item_starts: IndexArray,
    common_bitsets: IndexArray,
    min_count: int,
    max_size: int,
    refused_size: int,
    tree: NDArray[np.int32],
    is_cancelled: Mask,
) -> int:
    """Append the itemsets of at most `max_size` items to `tree`, and return its number of nodes.

    The entries are sorted by transaction, then item. The children of a node are consecutive, in item order.
    `common_bitsets` is the result of `build_bitsets` for the last items.
    Return -1 if `tree` is full, an itemset has `refused_size` items, or `is_cancelled[0]` is set.
    """
    item_count, entry_count, capacity = len(item_starts) - 1, len(entry_items), tree.shape[1]
    pair_counts, bitset_indices = np.zeros(item_count, np.int64), np.zeros(item_count, np.int64)
    cursors, ends = np.zeros(refused_size + 1, np.int64), np.zeros(refused_size + 1, np.int64)
    node_count, first_common_item = 1, item_count - len(common_bitsets)
    for first_item in range(item_count):
        start, count = item_starts[first_item], item_starts[first_item + 1] - item_starts[first_item]
        if count < min_count:
            continue
        if is_cancelled[0] or node_count == capacity:
            return -1
        first_node = node_count
        tree[PARENT, first_node], tree[ITEM, first_node] = 0, first_item
        tree[COUNT, first_node], tree[SIZE, first_node] = count, 1
        node_count += 1
        is_common = first_item >= first_common_item
        if is_common:
            prefix = common_bitsets[first_item - first_common_item]
            for item in range(first_item + 1, item_count):
                bitset = common_bitsets[item - first_common_item]
                pair_counts[item] = _count_intersection(prefix, count, bitset, min_count)
        else:
            for bit in range(count):
                _prefetch_entry(entry_items, entry_transactions, entries_by_item, start + bit)
                entry = entries_by_item[start + bit] + 1
                transaction = entry_transactions[entry - 1]
                while entry < entry_count and entry_transactions[entry] == transaction:
                    pair_counts[entry_items[entry]] += 1
                    entry += 1
        pair_count = 0
        for item in range(first_item + 1, item_count):
            bitset_indices[item] = 0  # the infrequent items share bitset 0, which is never read
            if pair_counts[item] >= min_count:
                if node_count == capacity:
                    return -1
                tree[PARENT, node_count], tree[ITEM, node_count] = first_node, item
                tree[COUNT, node_count], tree[SIZE, node_count] = pair_counts[item], 2
                node_count += 1
                pair_count += 1
                bitset_indices[item] = item - first_common_item if is_common else pair_count
            pair_counts[item] = 0
        if pair_count < 2 or max_size == 2:
            continue

        if is_common:
            bitsets, word_count = common_bitsets, common_bitsets.shape[1]
        else:
            word_count = (count + 63) >> 6
            bitsets = np.zeros((pair_count + 1, word_count), np.int64)
            for bit in range(count):
                _prefetch_entry(entry_items, entry_transactions, entries_by_item, start + bit)
                entry = entries_by_item[start + bit] + 1
                transaction = entry_transactions[entry - 1]
                while entry < entry_count and entry_transactions[entry] == transaction:
                    bitsets[bitset_indices[entry_items[entry]], bit >> 6] |= 1 << (bit & 63)
                    entry += 1
        prefix_bitsets = np.empty((refused_size + 1, word_count), np.int64)
        for word in range(word_count):
            prefix_bitsets[1, word] = bitsets[first_item - first_common_item, word] if is_common else -1
        size = 2
        cursors[size], ends[size] = first_node + 1, node_count
        while size >= 2:
            node = cursors[size]
            if node + 1 >= ends[size]:
                size -= 1
                continue
            cursors[size] += 1
            prefix, parent_prefix = prefix_bitsets[size], prefix_bitsets[size - 1]
            bitset = bitsets[bitset_indices[tree[ITEM, node]]]
            for word in range(word_count):
                prefix[word] = parent_prefix[word] & bitset[word]
            first_child = node_count
            for sibling in range(node + 1, ends[size]):
                bitset = bitsets[bitset_indices[tree[ITEM, sibling]]]
                child_count = _count_intersection(prefix, tree[COUNT, node], bitset, min_count)
                if child_count >= min_count:
                    if node_count == capacity or size + 1 == refused_size:
                        return -1
                    tree[PARENT, node_count], tree[ITEM, node_count] = node, tree[ITEM, sibling]
                    tree[COUNT, node_count], tree[SIZE, node_count] = child_count, size + 1
                    node_count += 1
            if is_cancelled[0]:
                return -1
            if size + 1 < max_size:
                size += 1
                cursors[size], ends[size] = first_child, node_count
    return node_count
