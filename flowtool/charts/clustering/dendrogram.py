"""A dendrogram: the merge tree of a hierarchical clustering, and its cut."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

lazy import numpy as np

from flowtool.charts.chart import Chart
from flowtool.language import mark_translatable, tr
from flowtool.model.clustering.predictors.neighbors import HierarchyPredictor
from flowtool.utils.formatting import format_display_number, format_text_table
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray
lazy from flowtool.charts.clustering.dendrogram_drawing import draw_dendrogram
lazy from flowtool.charts.rendering.figure import ChartFigure

_MAX_LISTED_CUTS = 10


class DendrogramLayout(NamedTuple):
    """The geometry of the top of a tree. Each leaf represents a contiguous range of rows; leaf i is at x = i."""

    leaf_starts: IndexArray
    """The offset of each leaf in the tree's row order."""
    leaf_sizes: IndexArray
    leaf_clusters: LabelArray
    links: FloatArray
    """The four vertices of each merge's U-shaped link, lowest merge first."""
    link_clusters: list[int]
    """The cluster of each link, or -1 for a merge above the cut."""


@dataclass(frozen=True, eq=False)
class Dendrogram(Chart):
    title = mark_translatable("Dendrogram")

    tree: HierarchyPredictor
    cluster_names: tuple[str, ...]
    """The name of each cluster of the cut."""
    row_names: tuple[str, ...] = ()
    """Empty unless the tree is small enough to label its rows."""
    fitted_k: int | None = None
    """The K of the input model, if the user has moved the cut in a viewer node."""
    units_note: str = ""
    """A note that the merge heights are not in the data's own units, if that is so."""

    @property
    def k(self) -> int:
        return len(self.cluster_names)

    def get_cut_height_range(self, k: int) -> tuple[float, float]:
        """Return the two heights between which a cut gives `k` clusters."""
        heights, next_merge = self.tree.heights, len(self.tree.rows) - k
        return float(heights[next_merge - 1]) if next_merge else 0.0, float(heights[next_merge]) if k > 1 else np.inf

    def compute_cluster_sizes(self, k: int) -> IndexArray:
        """Return the sizes of the `k` clusters, largest first."""
        row_count = len(self.tree.rows)
        return -np.sort(
            -np.diff(np.flatnonzero(self.tree.merge_indices >= row_count - k), prepend=-1, append=row_count - 1)
        )

    def compute_layout(self, max_leaves: int) -> DendrogramLayout:
        tree, row_count = self.tree, len(self.tree.rows)
        visible_merges = np.flatnonzero(tree.merge_indices >= row_count - min(row_count, max_leaves))
        starts = np.append(0, visible_merges + 1)
        clusters = tree.cut_tree(self.k)[tree.order[starts]]
        # Each subtree is a range of leaves. Both end leaves store the opposite end and the position of its root.
        other_end, roots = list(range(len(starts))), [(float(x), 0.0) for x in range(len(starts))]
        links, link_clusters = np.empty((len(visible_merges), 4, 2)), []
        merge_order = np.argsort(tree.merge_indices[visible_merges])  # no ties: each merge index occurs once
        for index, left in enumerate(merge_order.tolist()):
            merge, first, last = tree.merge_indices[visible_merges[left]], other_end[left], other_end[left + 1]
            (x0, y0), (x1, y1), height = roots[left], roots[left + 1], float(tree.heights[merge])
            links[index] = (x0, y0), (x0, height), (x1, height), (x1, y1)
            link_clusters.append(int(clusters[left]) if merge < row_count - self.k else -1)
            other_end[first], other_end[last] = last, first
            roots[first] = roots[last] = (x0 + x1) / 2, height
        return DendrogramLayout(starts, np.diff(starts, append=row_count), clusters, links, link_clusters)

    def draw(self, figure: ChartFigure) -> None:
        draw_dendrogram(self, figure)

    def get_min_height(self, width: int) -> int:
        return 190

    def with_cluster_names(self, names: tuple[str, ...]) -> Self:
        return replace(self, cluster_names=names)

    def redact(self, show_ids: bool) -> Self:
        row_numbers = tuple(map(str, range(1, len(self.row_names) + 1)))
        return self if show_ids else replace(self, row_names=row_numbers)

    def format_cluster_sizes(self, k: int) -> str:
        sizes = self.compute_cluster_sizes(k)
        return ", ".join([*map(str, sizes[:_MAX_LISTED_CUTS]), *["…"] * (k > _MAX_LISTED_CUTS)])

    def text(self) -> str:
        rows = [["K", "", tr("Cut above"), tr("Cut below"), tr("Gap"), tr("Sizes")]]
        for k in sorted({*range(2, min(_MAX_LISTED_CUTS, self.tree.max_cluster_count) + 1), self.k} - {1}):
            low, high = self.get_cut_height_range(k)
            height_texts = map(format_display_number, (low, high, high - low))
            rows.append([str(k), tr("cut") * (k == self.k), *height_texts, self.format_cluster_sizes(k)])
        hint = tr("A wide gap between two merge heights is a natural place to cut the tree.")
        return "\n".join([hint, *filter(None, [self.units_note]), "", *format_text_table(rows, left_aligned=(1, 5))])
