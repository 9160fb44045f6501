"""Trees as text, in the layouts of Weka's J48, Id3 and DecisionStump."""

import math
from collections.abc import Callable, Sequence

from flowtool.data import Column, ColumnType
from flowtool.learn.trees.c45 import find_majority_class
from flowtool.learn.trees.tree import LEAF, MAX_THRESHOLD, WEKA_EPSILON, BranchCondition, Tree
from flowtool.model.encoding.dates import format_days_as_iso_date
from flowtool.model.supervised.text_formatting import format_java_double
from flowtool.utils.formatting import format_compact_number


def format_j48_tree(
    tree: Tree, columns: Sequence[Column], class_column: Column, is_pruned: bool, has_binary_splits: bool
) -> str:
    def format_leaf(node: int) -> str:
        weight = tree.weights[node]
        label = find_majority_class(tree, node)
        error_weight = weight - weight * tree.values[node, label]
        errors = f"/{_format_weight(error_weight)}" if error_weight > WEKA_EPSILON else ""
        return f"{class_column.labels[label]} ({_format_weight(weight)}{errors})"

    format_number = format_java_double if has_binary_splits else _format_six_decimals
    title = "J48 pruned tree" if is_pruned else "J48 unpruned tree"  # not translated
    branches = _format_branches(tree, columns, "|   ", format_number, format_leaf)
    return f"{title}\n{'-' * 18}\n{branches}{_format_size(tree)}"


def format_id3_tree(tree: Tree, columns: Sequence[Column], class_column: Column) -> str:
    def format_leaf(node: int) -> str:
        return class_column.labels[tree.values[node].argmax()] if tree.weights[node] else "null"

    return "Id3\n\n" + _format_branches(tree, columns, "|  ", _format_six_decimals, format_leaf)


def format_regression_tree(tree: Tree, columns: Sequence[Column], title: str) -> str:
    def format_leaf(node: int) -> str:
        return f"{format_compact_number(tree.values[node, 0])} ({_format_weight(tree.weights[node])})"

    branches = _format_branches(tree, columns, "|   ", lambda value: f"{value:.12g}", format_leaf)
    return f"{title}\n{'-' * 18}\n{branches}{_format_size(tree)}"


def format_decision_stump(tree: Tree, columns: Sequence[Column], class_column: Column) -> str:
    nodes = tree.get_children(0) or [0]
    conditions = [_format_condition(tree.get_condition(n), columns, format_java_double) if n else "" for n in nodes]
    lines = ["Decision Stump", "", "Classifications", ""]  # not translated
    lines += [
        f"{condition} : {class_column.labels[tree.values[node].argmax()]}"
        for node, condition in zip(nodes, conditions, strict=True)
    ]
    lines += ["", "Class distributions", ""]  # not translated
    for node, condition in zip(nodes, conditions, strict=True):
        probabilities = map(format_java_double, tree.values[node].tolist())
        lines += [condition, "\t".join([*class_column.labels, ""]), "\t".join([*probabilities, ""])]
    return "\n".join(lines) + "\n"


def _format_branches(
    tree: Tree,
    columns: Sequence[Column],
    indent: str,
    format_number: Callable[[float], str],
    format_leaf: Callable[[int], str],
) -> str:
    parts = []
    for node, depth in tree.iter_depth_first():
        if node:
            parts.append(
                f"\n{indent * (depth - 1)}{_format_condition(tree.get_condition(node), columns, format_number)}"
            )
        if tree.split_kinds[node] == LEAF:
            parts.append(f": {format_leaf(node)}")
    return "".join(parts)


def _format_condition(
    condition: BranchCondition, columns: Sequence[Column], format_number: Callable[[float], str]
) -> str:
    column, operator = columns[condition.feature], condition.operator
    if operator == "missing" or condition.threshold == MAX_THRESHOLD:
        return f"{column.name} is {'not ' * (operator == '≤')}missing"  # not translated
    if column.labels:
        labels = [column.labels[code] for code in condition.label_codes]
        if len(labels) == 1:
            return f"{column.name} {'=' if operator == '=' else '!='} {labels[0]}"
        return f"{column.name} {'not ' * (operator == '≠')}in {{{', '.join(labels)}}}"  # not translated
    if column.type == ColumnType.DATE:
        operand = format_days_as_iso_date(condition.threshold)
    else:
        operand = format_number(condition.threshold)
    return f"{column.name} {'<=' if operator == '≤' else '>'} {operand}"


def _format_size(tree: Tree) -> str:
    return f"\n\nNumber of Leaves  : \t{tree.leaf_count}\n\nSize of the tree : \t{tree.node_count}\n"  # not translated


def _format_weight(weight: float) -> str:
    # The tiny term restores a half that was lost when the weight became a probability.
    return format_java_double(math.floor(100 * weight + 0.5 + 1e-11) / 100)


def _format_six_decimals(value: float) -> str:
    """Unlike `format_decimal`, keep the sign of a negative zero, as J48 does."""
    return f"{value:.6f}".rstrip("0").rstrip(".")
