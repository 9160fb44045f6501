"""Translation of Weka's clusterer options to the node parameters that give the same clusters."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from flowtool.data import ColumnType, Schema
from flowtool.data.column_ranges import ALL_COLUMNS
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.options import WekaOptions, get_simple_class_name, resolve_columns_param, tokenize_options
from flowtool.language import tr
from flowtool.utils.formatting import quote_value

WEKA_CLUSTERERS = {  # not translated
    "kmeans": "SimpleKMeans",
    "farthest-first": "FarthestFirst",
    "em": "EM",
    "hierarchical": "HierarchicalClusterer",
    "canopy": "Canopy",
    "cobweb": "Cobweb",
    "density-wrapper": "MakeDensityBasedClusterer",
}
"""Maps each node type to the name of its Weka class."""
PROBABILISTIC_CLUSTERERS = "em", "density-wrapper"
"""The node types that also output a probability column for each cluster."""
CLUSTERABLE_TYPES = ColumnType.NUMERIC, ColumnType.NOMINAL

_INIT_METHODS = {0: "random", 1: "kmeans++", 2: "canopy", 3: "farthest-first"}
_DISTANCES = {"EuclideanDistance": "euclidean", "ManhattanDistance": "manhattan"}
_LINKAGES = {
    "SINGLE": "single",
    "COMPLETE": "complete",
    "AVERAGE": "average",
    "MEAN": "mean",
    "CENTROID": "centroid",
    "WARD": "weka-ward",
    "ADJCOMPLETE": "adjusted-complete",
}
_CANOPY_FLAGS = "-max-candidates -periodic-pruning -min-density -t1 -t2"
_MAX_CROSS_VALIDATED_K = 100
_RANGE_SCALE_PARAMS = {"scale": "range", "keep_scaled": False}
_DEFAULT_DISTANCE_PARAMS = {"distance": "euclidean", **_RANGE_SCALE_PARAMS, "replace_missing": True}


class TranslatedOptions(NamedTuple):
    params: dict[str, Any]
    column_ranges: Sequence[str] = (ALL_COLUMNS,)
    """The columns that the distance function uses."""


def translate_weka_option_string(text: str, node_type: str, schema: Schema | None = None) -> dict[str, Any]:
    """Return node parameters for options such as `-N 5 -S 10`, optionally preceded by the Weka class name.

    Absent options get Weka's defaults. `columns` is set only if the options select columns.
    """
    if node_type not in WEKA_CLUSTERERS:
        raise FlowtoolError(tr("Only these nodes take Weka's options: {types}.", types=", ".join(WEKA_CLUSTERERS)))
    # Weka's reports start with "Scheme:", and word processors substitute typographic quotes and dashes.
    tokens = tokenize_options(
        text.translate(str.maketrans("“”–−", '""--')).strip().removeprefix("Scheme:")
    )  # not translated
    if tokens and not tokens[0].startswith("-"):
        java_class, dash, attached_flag = tokens[0].partition("-")  # a report may omit the space after the class
        if get_simple_class_name(java_class) != WEKA_CLUSTERERS[node_type]:
            message = tr(
                "This node takes the options of {expected}, such as -N 5, but these begin with {actual}.",
                expected=WEKA_CLUSTERERS[node_type],
                actual=quote_value(java_class),
            )
            raise FlowtoolError(message)
        tokens[0] = dash + attached_flag
    params, column_ranges = translate_clusterer_options(node_type, tokens)
    if list(column_ranges) == [ALL_COLUMNS]:
        return params
    return params | {"columns": resolve_columns_param(column_ranges, CLUSTERABLE_TYPES, schema)}


def list_probability_columns(node_type: str, cluster_names: Sequence[str], input_schema: Schema | None) -> list[str]:
    """Return the probability columns that `node_type` appends. Without `cluster_names`, return their range."""
    if node_type not in PROBABILISTIC_CLUSTERERS:
        return []
    if cluster_names or input_schema is None:
        return [f"probability_{name}" for name in cluster_names]
    return [f"#{len(input_schema) + 2}-last"]  # not translated


def translate_clusterer_options(node_type: str, tokens: Sequence[str]) -> TranslatedOptions:
    return _TRANSLATORS[node_type](WEKA_CLUSTERERS[node_type], tokens)


def _translate_kmeans(name: str, tokens: Sequence[str]) -> TranslatedOptions:
    options = WekaOptions(
        name, tokens, f"-N -S -I -init -A -num-slots {_CANOPY_FLAGS}", "-M -O -V -fast"
    )  # not translated
    if (init_method := _INIT_METHODS.get(options.get_int("-init", 0))) is None:
        options.reject(
            "-init", tr("Its initialization methods are 0 (random), 1 (k-means++), 2 (canopy) and 3 (farthest first).")
        )
    distance_params, column_ranges = _translate_distance(options)
    params = {
        "k": options.get_int("-N", 2),
        "method": "classic",
        "seed": options.get_int("-S", 10),
        "start": init_method,
    }
    params |= {"max_iterations": options.get_int("-I", 500), "replace_missing": "-M" not in options}
    params |= _translate_canopy_flags(options) if init_method == "canopy" else {}
    return TranslatedOptions(params | distance_params, column_ranges)


def _translate_farthest_first(name: str, tokens: Sequence[str]) -> TranslatedOptions:
    options = WekaOptions(name, tokens, "-N -S")
    return TranslatedOptions(
        {"k": options.get_int("-N", 2), "seed": options.get_int("-S", 1), **_DEFAULT_DISTANCE_PARAMS}
    )


def _translate_em(name: str, tokens: Sequence[str]) -> TranslatedOptions:
    options = WekaOptions(name, tokens, "-N -S -I -M -ll-iter -K -num-slots -X -max -ll-cv", "-V -O")
    params: dict[str, Any] = {"k": options.get_int("-N", -1)}
    if params["k"] < 0:
        max_k = options.get_int("-max", -1)
        params = {
            "k": "auto",
            "k_selection": "cross-validation",
            "k_min": 1,
            "k_max": min(max_k, _MAX_CROSS_VALIDATED_K) if max_k > 0 else _MAX_CROSS_VALIDATED_K,
            "folds": options.get_int("-X", 10),
            "min_cv_gain": options.get_float("-ll-cv", 1e-6),
        }
    params |= {"seed": options.get_int("-S", 100), "max_iterations": options.get_int("-I", 100)}
    tolerances = {"min_gain": options.get_float("-ll-iter", 1e-6), "min_deviation": options.get_float("-M", 1e-6)}
    init_params = {"kmeans_runs": options.get_int("-K", 10), "covariance": "diagonal"}
    return TranslatedOptions(params | tolerances | init_params | _DEFAULT_DISTANCE_PARAMS)


def _translate_hierarchical(name: str, tokens: Sequence[str]) -> TranslatedOptions:
    options = WekaOptions(name, tokens, "-N -L -A", "-P -B")
    if (linkage := _LINKAGES.get(options.get_string("-L", "SINGLE").upper())) is None:
        options.reject("-L", tr("Its linkages are {names}.", names=", ".join(_LINKAGES)))
    distance_params, column_ranges = _translate_distance(options)
    return TranslatedOptions(
        {"k": options.get_int("-N", 2), "link": linkage, "replace_missing": False, **distance_params}, column_ranges
    )


def _translate_canopy(name: str, tokens: Sequence[str]) -> TranslatedOptions:
    options = WekaOptions(name, tokens, f"-N -S {_CANOPY_FLAGS}", "-M")  # not translated
    k = options.get_int("-N", -1)
    params = {"k": "auto" if k < 0 else k, "method": "classic", "seed": options.get_int("-S", 1)}
    return TranslatedOptions(
        params | _translate_canopy_flags(options) | _DEFAULT_DISTANCE_PARAMS | {"replace_missing": "-M" not in options}
    )


def _translate_canopy_flags(options: WekaOptions) -> dict[str, Any]:
    """`-t1` is ignored: it only lists the overlaps of the canopies in Weka's report."""
    radius = options.get_float("-t2", -1)
    return {
        "canopy_radius": None if radius < 0 else radius,
        "canopy_candidates": options.get_int("-max-candidates", 100),
        "canopy_pruning_interval": options.get_int("-periodic-pruning", 10_000),
        "canopy_min_density": options.get_float("-min-density", 2),
    }


def _translate_cobweb(name: str, tokens: Sequence[str]) -> TranslatedOptions:
    options = WekaOptions(name, tokens, "-A -C -S", "-save-data")
    params = {"k": "auto", "method": "classic", "seed": options.get_int("-S", 42), "acuity": options.get_float("-A", 1)}
    params |= {"cutoff": options.get_float("-C", 0.0028209479177387815)}
    return TranslatedOptions(params | {"distance": "euclidean", "scale": "none", "replace_missing": False})


def _translate_density_wrapper(name: str, tokens: Sequence[str]) -> TranslatedOptions:
    separator_index = tokens.index("--") if "--" in tokens else len(tokens)
    options = WekaOptions(name, tokens[:separator_index], "-M -W")
    wrapped_tokens = [get_simple_class_name(options.get_string("-W", "SimpleKMeans")), *tokens[separator_index + 1 :]]
    wrapped_text = " ".join(map(_quote_token, filter(None, wrapped_tokens)))
    k = translate_wrapped_clusterer(wrapped_text)[1]["k"]
    params = {"clusterer": "weka", "weka_clusterer": wrapped_text, "min_deviation": options.get_float("-M", 1e-6)}
    return TranslatedOptions(params | {"k": k} | _DEFAULT_DISTANCE_PARAMS)


def _quote_token(token: str) -> str:
    """Return the text that `tokenize_options` reads as `token`."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", token) + '"' if re.search(r'[\s"]', token) else token


def translate_wrapped_clusterer(text: str) -> tuple[str, dict[str, Any]]:
    """Return the node type and parameters for a clusterer's class name and options, such as `EM -N 3`."""
    node_types = {name: node_type for node_type, name in WEKA_CLUSTERERS.items() if node_type != "density-wrapper"}
    java_class = next(iter(text.split()), "")
    if (node_type := node_types.get(get_simple_class_name(java_class))) is None:
        message = tr(
            "The wrapped clusterer must be one of {names}, not {name}.",
            names=", ".join(node_types),
            name=quote_value(java_class),
        )
        raise FlowtoolError(message)
    return node_type, translate_weka_option_string(text, node_type)


def _translate_distance(clusterer_options: WekaOptions) -> TranslatedOptions:
    java_class, *tokens = tokenize_options(clusterer_options.get_string("-A")) or ["EuclideanDistance"]
    if (name := get_simple_class_name(java_class)) not in _DISTANCES:
        clusterer_options.reject("-A", tr("Its distances are EuclideanDistance and ManhattanDistance."))
    options = WekaOptions(name, tokens, "-R", "-D -V")
    scale_params = {"scale": "none"} if "-D" in options else _RANGE_SCALE_PARAMS
    return TranslatedOptions({"distance": _DISTANCES[name], **scale_params}, options.get_column_ranges())


_TRANSLATORS: dict[str, Callable[[str, Sequence[str]], TranslatedOptions]] = {
    "kmeans": _translate_kmeans,
    "farthest-first": _translate_farthest_first,
    "em": _translate_em,
    "hierarchical": _translate_hierarchical,
    "canopy": _translate_canopy,
    "cobweb": _translate_cobweb,
    "density-wrapper": _translate_density_wrapper,
}
