"""The description of a tree diagram: one tree of a model, with its expanded and selected nodes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

from flowtool.charts.chart import EXPORT_SIZE, Chart
from flowtool.charts.selection.predicates import Highlight
from flowtool.charts.selection.tree_path import TreePathPredicate, describe_condition
from flowtool.charts.trees.labels import TreeLabeler
from flowtool.charts.trees.layout import TreeLayout, expand_heaviest_nodes, expand_to_depth
from flowtool.data import Table
from flowtool.data.value_formatting import truncate_text
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.learn.trees.tree import Tree
from flowtool.model.supervised.model import SupervisedModel
from flowtool.model.supervised.predictors import AdaBoostPredictor, GradientBoostingPredictor, TreePredictor
from flowtool.utils.typing import Mask
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.trees.export import draw_tree_chart

_MAX_EXPORT_SIZE = 8000, 2400


def get_trees(model: object) -> tuple[Tree, ...]:
    """Return the trees of `model`. Any other kind of model, or other object, has none."""
    has_trees = isinstance(model, SupervisedModel) and isinstance(model.predictor, TreePredictor)
    return model.predictor.trees if has_trees else ()  # type: ignore[attr-defined]


@dataclass(frozen=True, eq=False)
class TreeChart(Chart):
    title: ClassVar[str] = mark_translatable("Tree")

    model: SupervisedModel
    table: Table | None
    """The rows that a node selects. Its prediction column carries `model`."""
    tree_index: int
    depth: int
    """The number of levels of splits that were expanded at first, or 0 for the default."""
    labeler: TreeLabeler
    is_expanded: Mask
    layout: TreeLayout
    selected_nodes: tuple[int, ...] = ()

    @classmethod
    def from_model(
        cls, model: SupervisedModel, table: Table | None = None, tree_index: int = 0, depth: int = 0
    ) -> Self:
        if not 0 <= tree_index < len(trees := get_trees(model)):
            message = tr("There is no tree {number}: the last is {count}.", number=tree_index + 1, count=len(trees))
            raise FlowtoolError(message, fixes=[Fix(tr("Show the first tree"), {"tree_number": 1})])
        tree = trees[tree_index]
        labeler = TreeLabeler(model, tree, isinstance(model.predictor, GradientBoostingPredictor))
        is_expanded = expand_to_depth(tree, depth) if depth else expand_heaviest_nodes(tree)
        return cls(model, table, tree_index, depth, labeler, is_expanded, TreeLayout.from_tree(tree, is_expanded))

    @property
    def tree(self) -> Tree:
        return self.labeler.tree

    @cached_property
    def caption(self) -> str:
        """The size of the tree, and its part in an ensemble."""
        tree, predictor, labels = self.tree, self.model.predictor, self.model.class_column.labels
        parts = [
            tr("Leaves: {count:,}", count=tree.leaf_count),
            tr("Depth: {count:,}", count=len(tree.levels) - 1),
        ]
        if hidden_count := tree.node_count - len(self.layout.nodes):
            parts.append(tr("Hidden nodes: {count:,}", count=hidden_count))
        if isinstance(predictor, AdaBoostPredictor) and len(predictor.trees) > 1:
            parts.append(tr("Vote: {weight:.2f}", weight=predictor.vote_weights[self.tree_index]))
        if isinstance(predictor, GradientBoostingPredictor) and labels:
            label = labels[-1 if len(labels) <= 2 else self.tree_index % len(labels)]
            parts.append(tr("Adds to the score of {label}", label=truncate_text(label)))
        return "  ·  ".join(parts)

    @property
    def export_size(self) -> tuple[int, int]:
        """The size in pixels at which the visible nodes are drawn unscaled, within limits."""
        width = min(max(EXPORT_SIZE[0], self.layout.width + 40), _MAX_EXPORT_SIZE[0])
        return int(width), int(min(self.layout.height + 80, _MAX_EXPORT_SIZE[1]))

    def redact(self, show_ids: bool) -> Self:
        model = self.model.redact()
        return replace(self, model=model, labeler=replace(self.labeler, model=model))

    def with_expanded_nodes(self, is_expanded: Mask) -> Self:
        return replace(self, is_expanded=is_expanded, layout=TreeLayout.from_tree(self.tree, is_expanded))

    def with_toggled_node(self, node: int) -> Self:
        """Expand `node` if it is collapsed, and collapse it otherwise."""
        is_expanded = self.is_expanded.copy()
        is_expanded[node] = bool(self.tree.get_children(node)) and not is_expanded[node]
        return self.with_expanded_nodes(is_expanded)

    def create_predicate(self, node: int) -> TreePathPredicate:
        """Return the predicate for the rows that reach `node`."""
        columns, path = self.model.feature_columns, self.tree.get_path(node)
        return TreePathPredicate(path=tuple(describe_condition(self.tree.get_condition(n), columns) for n in path))

    def with_highlight(self, highlight: Highlight | None) -> Self:
        """Mark the nodes whose paths are selected. One that was not selected before is made visible."""
        predicates = [p for p in (highlight.predicates if highlight else ()) if isinstance(p, TreePathPredicate)]
        nodes = tuple(node for node in map(self._find_node, predicates) if node is not None)
        if nodes == self.selected_nodes:
            return self
        chart = replace(self, selected_nodes=nodes)
        hidden_nodes = [n for n in nodes if n not in self.selected_nodes and self.layout.find_index(n) is None]
        if not hidden_nodes:
            return chart
        is_expanded = self.is_expanded.copy()
        for node in hidden_nodes:
            is_expanded[self.tree.parents[self.tree.get_path(node)]] = True
        return chart.with_expanded_nodes(is_expanded)

    def _find_node(self, predicate: TreePathPredicate) -> int | None:
        node, tree, columns = 0, self.tree, self.model.feature_columns
        for condition in predicate.path:
            matches = (
                c for c in tree.get_children(node) if describe_condition(tree.get_condition(c), columns) == condition
            )
            if not (node := next(matches, 0)):
                return None
        return node

    def draw(self, figure: ChartFigure) -> None:
        draw_tree_chart(self, figure)

    def text(self) -> str:
        return self.model.format_report()
