"""Flow builder for tests."""

from flowtool import Flow, node
from flowtool.engine import Link, Node


def build_flow(*links, **nodes):
    """Build a flow from `nodes`, which maps each id to a Node or a node type name.

    Each of `links` is "a.port b.port", or "a b" for the `data` ports.
    """
    flow = Flow()
    for index, (node_id, node_or_type) in enumerate(nodes.items()):
        flow = flow.with_node(
            node_id, node_or_type if isinstance(node_or_type, Node) else node(node_or_type), (260 * index, 0)
        )
    for link in links:
        source, target = (end.split(".") if "." in end else [end, "data"] for end in link.split())
        flow = flow.with_link(Link(*source, *target))
    return flow
