"""Layered left-to-right layout of a flow, with few link crossings."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from statistics import fmean

from flowtool.engine.graph import FlowGraph, Position

NODE_SPACING = (250, 96)
"""The horizontal and vertical distance between adjacent nodes."""
_MAX_DUMMY_NODES_PER_LINK = 6
_SWEEP_COUNT = 4

_Adjacency = defaultdict[Hashable, list[tuple[Hashable, float]]]
"""Each neighbor has a vertical offset, in rows, for the index of the link's port."""


def compute_layout(flow: FlowGraph) -> dict[str, Position]:
    """Return node positions. Connected components are stacked, and ties keep the existing vertical order."""
    columns, positions, top = _assign_columns(flow), {}, 0.0
    for component in _iter_connected_components(flow):
        rows = _assign_rows(flow, component, columns)
        first_row = min(rows.values())
        for node_id in component:
            positions[node_id] = (
                columns[node_id] * NODE_SPACING[0],
                round((top + rows[node_id] - first_row) * NODE_SPACING[1]),
            )
        top += max(rows.values()) - first_row + 1
    return {**positions}


def _assign_columns(flow: FlowGraph) -> dict[str, int]:
    """Put a node one column after its last input, and a loader one column before its first consumer."""
    columns: dict[str, int] = {}
    for node_id in flow.topological_order:
        columns[node_id] = max((columns[link.source] + 1 for link in flow.get_incoming_links(node_id)), default=0)
    source_columns = defaultdict(list)
    for link in flow.links:
        if not flow.get_incoming_links(link.source):
            source_columns[link.source].append(columns[link.target] - 1)
    return columns | {node_id: min(candidates) for node_id, candidates in source_columns.items()}


def _iter_connected_components(flow: FlowGraph) -> Iterator[list[str]]:
    adjacency = defaultdict(list)
    for link in flow.links:
        adjacency[link.source].append(link.target)
        adjacency[link.target].append(link.source)
    ranks = {name: rank for rank, name in enumerate(sorted(flow.nodes, key=lambda n: flow.nodes[n].position[1]))}
    seen = set()
    for first in ranks:
        if first not in seen:
            seen.add(first)
            component = [first]
            for node_id in component:
                unvisited = {*adjacency[node_id]} - seen
                seen |= unvisited
                component += unvisited
            yield sorted(component, key=ranks.__getitem__)


def _assign_rows(flow: FlowGraph, component: list[str], columns: dict[str, int]) -> dict[Hashable, float]:
    layers: defaultdict[int, list[Hashable]] = defaultdict(list)
    predecessors: _Adjacency = defaultdict(list)
    successors: _Adjacency = defaultdict(list)
    for node_id in component:
        layers[columns[node_id]].append(node_id)
        for link in flow.get_incoming_links(node_id):
            # A link that skips columns gets a dummy node in each, so that it crosses no node.
            skipped = range(columns[link.source] + 1, columns[node_id])
            dummy_nodes = [
                (link.source, link.output, column) for column in skipped if len(skipped) <= _MAX_DUMMY_NODES_PER_LINK
            ]
            for dummy in dummy_nodes:
                if dummy not in predecessors:
                    layers[dummy[2]].append(dummy)
            route: list[Hashable] = [link.source, *dummy_nodes, node_id]
            output_offset = [*flow[link.source].outputs].index(link.output) / 100
            input_offset = [*flow[node_id].inputs].index(link.input) / 100
            for left, right in pairwise(route):
                predecessors[right].append((left, output_offset))
                successors[left].append((right, input_offset))
    rows = {item: float(row) for layer in layers.values() for row, item in enumerate(layer)}
    for sweep in range(2 * _SWEEP_COUNT + 1):
        neighbors = successors if sweep % 2 else predecessors
        for column in sorted(layers, reverse=neighbors is successors):
            anchors = {item: neighbors.get(item) or [(item, 0.0)] for item in layers[column]}
            layers[column].sort(key=lambda item: fmean(rows[other] + port for other, port in anchors[item]))
            target_rows = [fmean(rows[other] for other, _ in anchors[item]) for item in layers[column]]
            rows.update(zip(layers[column], _enforce_row_spacing(target_rows), strict=True))
    return rows


def _enforce_row_spacing(target_rows: Sequence[float]) -> list[float]:
    """Return the rows closest to `target_rows` that keep their order and are at least one apart."""
    groups: list[tuple[float, int]] = []  # groups of adjacent nodes: the first row and the count
    for row in target_rows:
        count = 1
        while groups and sum(groups[-1]) > row:
            previous_row, size = groups.pop()
            row, count = (previous_row * size + (row - size) * count) / (size + count), size + count
        groups.append((row, count))
    return [first + offset for first, count in groups for offset in range(count)]
