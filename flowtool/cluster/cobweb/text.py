"""A concept tree as text, in Weka's layout."""

from collections.abc import Mapping

from flowtool.utils.formatting import format_compact_number
from flowtool.utils.typing import FloatArray, LabelArray

_MAX_INDENT_LEVELS = 50


def format_concept_tree(parents: LabelArray, weights: FloatArray, numbers: Mapping[int, int]) -> list[str]:
    """Return a line for each leaf, and one for each inner node before each of its children.

    `numbers` maps the nodes that are clusters to their cluster numbers.
    """
    parent_list, lines, depths = parents.tolist(), list[str](), list[int]()
    inner_nodes = set(parent_list)

    def format_node(node: int) -> str:
        kind = "node" if node in inner_nodes else "leaf"  # not translated
        number = f" {numbers[node]}" if node in numbers else ""
        indent = "|   " * min(depths[node], _MAX_INDENT_LEVELS)
        return f"{indent}{kind}{number} [{format_compact_number(float(weights[node]))}]"

    for node, parent in enumerate(parent_list):
        depths.append(depths[parent] + 1 if node else 0)
        lines += [format_node(parent)] if node else []
        lines += [] if node in inner_nodes else [format_node(node)]
    return lines
