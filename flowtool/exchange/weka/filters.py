"""Translation of Weka's filters to nodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from flowtool.data import Column, ColumnType, Schema
from flowtool.data.column_ranges import ALL_COLUMNS, EXCLUDE_CLASS, resolve_column_ranges
from flowtool.engine import Node, node
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.attribute_selection import make_selection_node
from flowtool.exchange.weka.expressions import resolve_column_reference, translate_expression
from flowtool.exchange.weka.flow_builder import DataStream
from flowtool.exchange.weka.options import WekaOptions, get_simple_class_name, resolve_columns_param, tokenize_options
from flowtool.expression.tokenizer import quote_column_name, quote_string_literal
from flowtool.language import tr
from flowtool.utils.formatting import quote_value

_FILTER_PACKAGE = "weka.filters.unsupervised.attribute."
_NUMERIC, _NOMINAL = (ColumnType.NUMERIC,), (ColumnType.NOMINAL,)
_INCLUDE_CLASS_FLAG = "-unset-class-temporarily"


class _FilterSpec(NamedTuple):
    node_type: str
    column_types: tuple[ColumnType, ...]
    value_flags: str = ""
    boolean_flags: str = ""
    skips_class: bool = True


_FILTERS = {  # not translated
    "Remove": _FilterSpec("remove-columns", tuple(ColumnType), "-R", "-V", skips_class=False),
    "Normalize": _FilterSpec("normalize", _NUMERIC, "-S -T", _INCLUDE_CLASS_FLAG),
    "Standardize": _FilterSpec("standardize", _NUMERIC, "", _INCLUDE_CLASS_FLAG),
    "ReplaceMissingValues": _FilterSpec("replace-missing", _NUMERIC + _NOMINAL, "", _INCLUDE_CLASS_FLAG),
    "NumericToNominal": _FilterSpec("numeric-to-nominal", _NUMERIC, "-R", "-V", skips_class=False),
    "NominalToBinary": _FilterSpec("nominal-to-binary", _NOMINAL, "-R", "-V"),
    "Discretize": _FilterSpec("discretize", _NUMERIC, "-B -R -precision -M", f"-F -V {_INCLUDE_CLASS_FLAG}"),
    "RemoveUseless": _FilterSpec("remove-useless", tuple(ColumnType), "-M"),
    "PrincipalComponents": _FilterSpec("pca", _NUMERIC + _NOMINAL, "-R -M -A", "-C"),
}


class TranslatedFilter(NamedTuple):
    node: Node
    port: str = "data"
    difference: str = ""
    """A warning about how the result differs from Weka's."""


def translate_filter_class(java_class: str, tokens: Sequence[str], source: DataStream) -> TranslatedFilter:
    name, schema = get_simple_class_name(java_class), source.schema
    match java_class.removeprefix("weka.filters.").removesuffix(f".{name}"), name:
        case ("supervised.instance" | "unsupervised.instance") as package, _:
            return _translate_row_filter(java_class, tokens, source, package.startswith("supervised"))
        case "supervised.attribute", "AttributeSelection":
            options = WekaOptions(name, tokens, "-E -S")
            evaluator = options.get_class_with_options("-E", "CfsSubsetEval")
            search = tokenize_options(options.get_string("-S"))
            selection_node, difference = make_selection_node(evaluator, search, source.class_reference)
            return TranslatedFilter(selection_node, difference=difference)
        case "supervised.attribute", "Discretize":  # not translated
            options = WekaOptions(name, tokens, "-R -precision", "-V")
            columns = resolve_columns_param([*options.get_column_ranges(), EXCLUDE_CLASS], _NUMERIC, schema)
            params = {"class_column": source.class_reference, "weka_precision": options.get_int("-precision", 6)}
            return TranslatedFilter(node("discretize", method="mdl", columns=columns, **params))
        case "unsupervised.attribute", "ClassAssigner":
            position = WekaOptions(name, tokens, "-C").get_string("-C", "last")
            return TranslatedFilter(make_class_assigner_node("" if position == "0" else f"/{position}", source))
        case "unsupervised.attribute", "AddExpression":
            options = WekaOptions(name, tokens, "-E -N", "-D")
            expression, column_name = options.get_string("-E", "0.0"), options.get_string("-N", "expression")
            column_name = expression if column_name == "expression" else column_name
            return TranslatedFilter(
                node("formula", name=column_name, expression=translate_expression(expression, schema))
            )
        case "unsupervised.attribute", "RemoveType" if schema is not None:
            options = WekaOptions(name, tokens, "-T", "-V")
            column_type = options.get_string("-T", "string").lower()
            names = [
                column.name
                for column in schema
                if (column.type == column_type) != ("-V" in options)
                and not (source.has_class and column.role == "class")
            ]
            return TranslatedFilter(node("remove-columns", columns=names))
        case "unsupervised.attribute", "StringToNominal":
            ranges = WekaOptions(name, tokens, "-R", "-V").get_column_ranges(default="last")
            names = ranges if schema is None else resolve_column_ranges(schema, ranges, (ColumnType.STRING,))
            return TranslatedFilter(node("edit-columns", types=dict.fromkeys(names, "nominal")))
    filter_node = _make_column_filter_node(java_class, tokens, schema, source.has_class)
    if filter_node.info.type == "pca":
        difference = tr("The components are named differently than in Weka, and their signs may differ.")
        return TranslatedFilter(filter_node, difference=difference)
    return TranslatedFilter(filter_node)


def make_class_assigner_node(reference: str, source: DataStream) -> Node:
    name = resolve_column_reference(reference, source.schema)
    reset_roles = {c.name: "feature" for c in source.schema or () if source.has_class and c.role == "class"}
    return node("edit-columns", roles=reset_roles | ({name: "class"} if name else {}))


def _translate_row_filter(
    java_class: str, tokens: Sequence[str], source: DataStream, is_supervised: bool
) -> TranslatedFilter:
    match name := get_simple_class_name(java_class):
        case "Resample":  # not translated
            options = WekaOptions(name, tokens, "-S -Z" + " -B" * is_supervised, "-no-replacement -V")
            params: dict[str, Any] = {"percent": options.get_float("-Z", 100), "seed": options.get_int("-S", 1)}
            params |= {"replace": "-no-replacement" not in options, "invert": "-V" in options}
            if is_supervised:
                params |= {
                    "by_class": True,
                    "balance": options.get_float("-B", 0),
                    "class_column": source.class_reference,
                }
            return TranslatedFilter(node("resample", **params))
        case "Randomize":  # not translated
            return TranslatedFilter(node("shuffle", seed=WekaOptions(name, tokens, "-S").get_int("-S", 42)))
        case "RemovePercentage":
            options = WekaOptions(name, tokens, "-P", "-V")
            split_node = node("split", percent=options.get_float("-P", 50), shuffle=False)
            return TranslatedFilter(split_node, "train" if "-V" in options else "test")
        case "RemoveDuplicates":
            WekaOptions(name, tokens)
            return TranslatedFilter(node("remove-duplicates", key_matching="exact"))
        case "RemoveWithValues":
            return TranslatedFilter(_make_value_filter_node(WekaOptions(name, tokens, "-C -S -L", "-V -M"), source))
        case "SubsetByExpression":
            formula = translate_expression(WekaOptions(name, tokens, "-E").get_string("-E", "true"), source.schema)
            difference = tr("A row is removed if a missing value decides the condition. Weka may keep it.")
            return TranslatedFilter(node("filter-rows", expression=formula), difference=difference * ("not" in formula))
    raise FlowtoolError(tr("flowtool has no equivalent of the filter {name}.", name=quote_value(java_class, 100)))


def _make_value_filter_node(options: WekaOptions, source: DataStream) -> Node:
    """Return the node for RemoveWithValues, which removes the labels at `-L` or the numbers below `-S`."""
    if source.schema is None:
        options.reject("-C", tr("It needs the data for that: put the file beside the flow, and open it again."))
    column = source.schema[resolve_column_reference("/" + options.get_string("-C", "last"), source.schema)]
    name = quote_column_name(column.name)
    if column.type == ColumnType.NOMINAL:
        # The labels are numbered like columns.
        label_columns = [Column(label, ColumnType.NOMINAL) for label in column.labels]
        labels = resolve_column_ranges(label_columns, options.get_column_ranges("-L", "first-last"), _NOMINAL)
        condition = (
            f"{name} in ({', '.join(map(quote_string_literal, labels))})" if labels else "false"
        )  # not translated
    else:
        condition = f"{name} {'>=' if '-V' in options else '<'} {options.get_float('-S', 0)!r}"
    if "-M" in options:
        condition = f"missing({name}) or {condition}"  # not translated
    return node("filter-rows", action="remove", expression=condition)


def _make_column_filter_node(java_class: str, tokens: Sequence[str], schema: Schema | None, has_class: bool) -> Node:
    name = java_class.removeprefix(_FILTER_PACKAGE)
    if name not in _FILTERS:
        raise FlowtoolError(tr("flowtool has no equivalent of the filter {name}.", name=quote_value(java_class, 100)))
    spec = _FILTERS[name]
    options = WekaOptions(name, tokens, spec.value_flags, spec.boolean_flags)
    params = _translate_filter_options(spec.node_type, options)
    default_range = "" if spec.node_type == "remove-columns" else "first-last"
    column_ranges = [ALL_COLUMNS] if spec.node_type == "pca" else options.get_column_ranges(default=default_range)
    if has_class and spec.skips_class and _INCLUDE_CLASS_FLAG not in options:
        column_ranges.append(EXCLUDE_CLASS)
    columns: list[str] | None
    if spec.node_type == "remove-useless" and column_ranges == [ALL_COLUMNS]:
        columns = None
    elif spec.node_type in ("remove-columns", "remove-useless"):  # for these, None does not mean all features
        columns = column_ranges if schema is None else resolve_column_ranges(schema, column_ranges, spec.column_types)
    else:
        columns = resolve_columns_param(column_ranges, spec.column_types, schema)
    return node(spec.node_type, columns=columns, **params)


def _translate_filter_options(node_type: str, options: WekaOptions) -> dict[str, Any]:
    match node_type:
        case "normalize":
            return {"scale": options.get_float("-S", 1), "translation": options.get_float("-T", 0)}
        case "discretize":
            options.require_default_value("-M", -1)
            bins, precision = options.get_int("-B", 10), options.get_int("-precision", 6)
            return {"bins": bins, "equal_frequency": "-F" in options, "weka_precision": precision}
        case "remove-useless":
            options.require_default_value("-M", 99)
        case "pca":
            options.require_default_value("-M", -1)
            return {"variance": options.get_float("-R", 0.95), "center_only": "-C" in options}
    return {}
