"""The switch of a migrated flow's clusterers from range scaling to the balanced distance."""

from flowtool.engine import Flow, Node


def find_legacy_range_scaled_nodes(flow: Flow) -> list[str]:
    """Return the ids of the clusterers that have range scaling only because a migration set it."""
    return [
        node_id
        for node_id, (node, _) in flow.nodes.items()
        if node_id in flow.migrated_node_ids
        and isinstance(node, Node)
        and getattr(node, "scale", None) == "range"
        and not _reproduces_weka(node)
    ]


def switch_to_balanced_distance(flow: Flow) -> Flow:
    for node_id in find_legacy_range_scaled_nodes(flow):
        flow = flow.with_params(node_id, {"scale": "auto", "keep_scaled": False})
    return flow


def _reproduces_weka(node: Node) -> bool:
    """Return whether `node` gives Weka's clusters. A flow file does not record which nodes were imported."""
    match node.info.type, dict(node):
        case ("em", {"covariance": "diagonal", "start": "classic"}) | ("farthest-first" | "kmeans-steps", _):
            return True
        case "hierarchical", params:
            return bool(params["link"] != "ward")
        case _, params:
            return bool(params.get("method") == "classic")
