"""Translation of the options of Weka's Apriori and FPGrowth."""

from collections.abc import Sequence
from typing import Any

from flowtool.association.rules import METRICS
from flowtool.exchange.weka.options import WekaOptions, join_options, parse_option_string

_DEFAULT_THRESHOLDS = 0.9, 1.1, 0.1, 1.1
_MAX_RULE_COUNT = 100_000


def translate_apriori_options(text: str) -> dict[str, Any]:
    """Return the parameters of `association-rules` for `text`, with Weka's defaults for omitted flags."""
    options = parse_option_string(text, "Apriori", "-N -T -C -D -U -M -S -c", "-I -R -V -A -Z")  # not translated
    options.require_default_value("-S", -1)
    metric_index, class_index = options.get_int("-T", 0), options.get_int("-c", -1)
    if not 0 <= metric_index < (1 if "-A" in options else len(METRICS)):
        options.reject("-T")
    threshold = options.get_float("-C", _DEFAULT_THRESHOLDS[metric_index])
    return {
        "weka_compatible": True,
        "pruning": "none",
        "max_items": None,
        "max_rules": options.get_int("-N", 10),
        "metric": METRICS[metric_index],
        "min_confidence": 0 if metric_index else threshold,
        "min_metric": threshold if metric_index else None,
        "support_step": options.get_float("-D", 0.05),
        "max_support": options.get_float("-U", 1),
        "min_support": options.get_float("-M", 0.1),
        "list_itemsets": "-I" in options,
        "skip_first_label": "-Z" in options,
        "consequence_column": f"#{'last' if class_index < 0 else class_index}" if "-A" in options else None,
    }


def translate_fpgrowth_options(tokens: Sequence[str]) -> dict[str, Any]:
    """Return the parameters of `association-rules` that find the rules of FPGrowth."""
    options = WekaOptions("FPGrowth", tokens, "-P -I -N -T -C -D -U -M", "-S")
    flags = (flag for flag in ("-N", "-T", "-C", "-D", "-U", "-M") if flag in options)
    params = translate_apriori_options(join_options([t for flag in flags for t in (flag, options.get_string(flag))]))
    max_items = options.get_int("-I", -1)
    params |= {"positive_label": options.get_int("-P", 2), "max_items": max_items if max_items > 0 else None}
    # -S finds all rules at the minimum support.
    return params | ({"max_rules": _MAX_RULE_COUNT, "support_step": 1} if "-S" in options else {})
