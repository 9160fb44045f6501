"""Translation of Weka's attribute evaluators and searches to the node `select-attributes`."""

from collections.abc import Sequence

from flowtool.engine import Node, node
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.options import WekaOptions, get_simple_class_name, join_options
from flowtool.language import tr
from flowtool.utils.formatting import quote_value

_METHODS = {
    "CfsSubsetEval": "cfs",
    "InfoGainAttributeEval": "info-gain",
    "GainRatioAttributeEval": "gain-ratio",
    "CorrelationAttributeEval": "correlation",
}


def make_selection_node(evaluator: Sequence[str], search: Sequence[str], class_column: str | None) -> tuple[Node, str]:
    """Return the node, and a message if it can differ from Weka. Each sequence is a Java class and its options.

    An empty `search` selects the one that suits the evaluator.
    """
    name = get_simple_class_name(evaluator[0])
    if (method := _METHODS.get(name)) is None:
        raise FlowtoolError(tr("flowtool has no equivalent of Weka's {name}.", name=quote_value(name)))
    WekaOptions(name, evaluator[1:], *(("-P -E", "-Z -D") if method == "cfs" else ()))
    supported_search, difference = "BestFirst" if method == "cfs" else "Ranker", ""  # not translated
    search_name, tokens = get_simple_class_name(search[0]) if search else supported_search, search[1:]
    if search_name == "GreedyStepwise" and method == "cfs":
        WekaOptions(search_name, tokens, "-T -N -num-slots", "-D")
        tokens, difference = [], tr("The search is BestFirst, which may find a better subset than GreedyStepwise.")
    elif search_name != supported_search:
        raise FlowtoolError(tr("flowtool has no equivalent of Weka's {name}.", name=quote_value(search_name)))
    params = {"method": method, "class_column": class_column, "reorder": True}
    return node("select-attributes", weka_options=join_options(tokens), **params), difference
