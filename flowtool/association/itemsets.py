"""The frequent itemsets of a set of transactions, and lookups of their subsets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flowtool.utils.parallel import ProgressCallback, run_in_thread_with_cancellation
from flowtool.utils.typing import IndexArray, LabelArray
lazy from flowtool.association import eclat

MAX_ITEMSET_COUNT = 1_000_000
MAX_SPLIT_COUNT = 50_000_000
"""The limit on the ways to split all itemsets into a premise and a consequence."""
_MIN_COMMON_SUPPORT = 0.25
_MIN_TRIAL_SIZE = 4
_REFUSED_SIZE = 17
"""The subsets of one itemset this large have 3 ** 17 splits, which exceeds `MAX_SPLIT_COUNT`."""


class TooManyItemsets(Exception):
    """The itemsets that occur in at least `min_count` transactions exceed a limit."""

    def __init__(self, min_count: int) -> None:
        super().__init__(min_count)
        self.min_count = min_count


@dataclass(frozen=True, eq=False)
class FrequentItemsets:
    """A prefix tree with one array element for each node. Node 0 is the empty set."""

    parents: NDArray[np.int32]
    last_items: LabelArray
    counts: NDArray[np.int32]
    sizes: NDArray[np.int32]
    item_count: int
    min_count: int

    @property
    def transaction_count(self) -> int:
        return int(self.counts[0])

    def get_items(self, nodes: IndexArray, size: int) -> IndexArray:
        """Return the items [node, position] of `nodes`, which have `size` items, in the tree's order."""
        items = np.empty((len(nodes), size), np.int64)
        for position in reversed(range(size)):
            items[:, position], nodes = self.last_items[nodes], self.parents[nodes].astype(np.int64)
        return items

    def count_subsets(self, items: IndexArray) -> IndexArray:
        """Return the counts [itemset, mask] of all subsets of `get_items`. Bit i of a mask selects position i."""
        sorted_keys, nodes_by_key = self._child_index
        nodes = np.zeros((len(items), 1 << items.shape[1]), np.int64)
        for position in range(items.shape[1]):
            keys = nodes[:, : 1 << position] * self.item_count + items[:, position, None]
            nodes[:, 1 << position : 2 << position] = nodes_by_key[np.searchsorted(sorted_keys, keys)]
        return self.counts[nodes].astype(np.int64)

    @cached_property
    def _child_index(self) -> tuple[IndexArray, IndexArray]:
        """The sorted keys of the (parent, item) pairs, and the node of each."""
        keys = self.parents[1:].astype(np.int64) * self.item_count + self.last_items[1:]
        order = np.argsort(keys)  # the keys are unique, so there are no ties
        return keys[order], order + 1


class ItemsetMiner:
    """An index of transactions that can be mined at several minimum counts."""

    def __init__(
        self,
        transactions: NDArray[np.integer],
        items: NDArray[np.integer],
        transaction_count: int,
        item_count: int,
        progress_callback: ProgressCallback,
    ) -> None:
        """`transactions` and `items` hold one pair of indices for each occurrence. Repeated pairs count once."""
        self.transaction_count, self._progress_callback = transaction_count, progress_callback
        self._previous_largest_size = 0
        keys = np.sort(transactions.astype(np.int64) << 32 | items)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        progress_callback()
        items = keys & 0xFFFFFFFF
        item_counts = np.bincount(items, minlength=item_count)
        self._items_by_rank = np.argsort(item_counts, kind="stable").astype(np.int32)
        keys += np.argsort(self._items_by_rank, kind="stable")[items] - items
        progress_callback()
        keys.sort()
        self._entry_items, self._entry_transactions = keys.astype(np.int32), (keys >> 32).astype(np.int32)
        self._item_starts = np.concatenate([[0], np.cumsum(item_counts[self._items_by_rank])])
        self._entries_by_item = eclat.group_entries_by_item(self._entry_items, self._item_starts)
        common_count = int(np.count_nonzero(item_counts >= _MIN_COMMON_SUPPORT * transaction_count))
        self._common_bitsets = np.zeros((common_count, (transaction_count + 63) >> 6), np.int64)
        eclat.build_bitsets(
            self._entry_items, self._entry_transactions, len(item_counts) - common_count, self._common_bitsets
        )

    def mine(self, min_count: int, max_size: int | None = None) -> FrequentItemsets:
        """Return the itemsets in at least `min_count` transactions, or raise `TooManyItemsets`."""
        max_size = max_size or _REFUSED_SIZE
        # Most of the time goes to candidates larger than any frequent itemset, and a refusal need not count those.
        trial_size = max(_MIN_TRIAL_SIZE, self._previous_largest_size + 1)
        itemsets = self._mine_to_size(min_count, min(trial_size, max_size))
        if itemsets.sizes.max() == trial_size < max_size:
            itemsets = self._mine_to_size(min_count, max_size)
        self._previous_largest_size = int(itemsets.sizes.max())
        return itemsets

    def _mine_to_size(self, min_count: int, max_size: int) -> FrequentItemsets:
        tree, is_cancelled = np.zeros((4, MAX_ITEMSET_COUNT + 1), np.int32), np.zeros(1, bool)
        tree[eclat.COUNT, 0] = self.transaction_count
        index = self._entry_items, self._entry_transactions, self._entries_by_item, self._item_starts
        limits = max(1, min_count), max_size, _REFUSED_SIZE
        try:
            node_count = run_in_thread_with_cancellation(
                lambda: eclat.mine_prefix_tree(*index, self._common_bitsets, *limits, tree, is_cancelled),
                self._progress_callback,
            )
        finally:
            is_cancelled[0] = True
        parents, ranks, counts, sizes = tree[:, : max(1, node_count)].copy()
        if node_count < 0 or np.exp2(sizes, dtype=np.float64).sum() > MAX_SPLIT_COUNT:
            raise TooManyItemsets(min_count)
        return FrequentItemsets(parents, self._items_by_rank[ranks], counts, sizes, len(self._items_by_rank), min_count)
