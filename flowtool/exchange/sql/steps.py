"""Translate the fitted preprocessing steps."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
from sqlglot import exp

from flowtool import prep
from flowtool.data import Column, ColumnType, OriginalColumn, Schema, Table, TransformStep, normalize_nfc
from flowtool.data.column_values import make_missing_values
from flowtool.exchange.sql.builder import QueryBuilder, make_unsupported_error
from flowtool.exchange.sql.categories import MISSING_CODE, OTHER_CODE, Category, define_category
from flowtool.exchange.sql.dialects import NUMBER_PATTERN
from flowtool.exchange.sql.expressions import Sql, clamp_magnitude, fill_template, make_binary, make_case
from flowtool.exchange.sql.formulas import FormulaTranslator
from flowtool.exchange.sql.inputs import ColumnSql, parse_number, read_column, read_labels
from flowtool.expression.values import MILLISECONDS_PER_DAY
from flowtool.language import tr
from flowtool.model.pipeline import Pipeline, get_required_inputs
from flowtool.prep.columnwise import ColumnwiseStep
from flowtool.utils.formatting import quote_value

type Row = dict[str, ColumnSql]

_MASKED_CODE = -3
_LABEL_TOLERANCE = 5e-7
"""`NumericToNominalStep` matches numbers at six decimal places."""


def translate_pipeline(builder: QueryBuilder, model: Pipeline, as_of: date | None) -> list[ColumnSql]:
    """Return the feature columns of `model`, with dates in days."""
    inputs = get_required_inputs(model)
    row = {column.name: read_column(builder, column, model.ranges.get(column.name)) for column in inputs}
    # The steps run on an empty table, which gives the schema after each.
    table = Table.from_columns(inputs, [make_missing_values(column.type, 0) for column in inputs])
    originals: dict[str, tuple[ColumnSql, Sequence[str]]] = {}
    for step in prep.prune_steps(model.steps, model.columns):
        schema, previous_row = table.schema, row
        table = table.apply(step)
        if isinstance(step, prep.RestoreOriginalValuesStep):
            row = {
                column.name: _restore_original(source, *originals[source.key])
                if isinstance(source, OriginalColumn)
                else row[source.name]
                for column, source in step.pair_output_columns_with_sources(schema)
            }
        else:
            row = row | _translate_step(builder, step, schema, row, as_of)
        originals = {
            original.key: originals.get(original.key) or (previous_row[original.column.name], original.code_labels)
            for original in table.schema.original_columns
        }
    columns = [table.schema[name] for name in model.columns]
    return [_convert_to_days(builder, row[c.name]) if c.type == ColumnType.DATE else row[c.name] for c in columns]


def _convert_to_days(builder: QueryBuilder, milliseconds: ColumnSql) -> Sql:
    assert not isinstance(milliseconds, Category)
    return builder.define_variable(
        "days", fill_template("x / day_length", x=milliseconds, day_length=MILLISECONDS_PER_DAY)
    )


def _restore_original(original: OriginalColumn, value: ColumnSql, old_labels: Sequence[str]) -> ColumnSql:
    if not isinstance(value, Category):
        return value
    return _rename_labels(value, dict(zip(map(normalize_nfc, old_labels), original.code_labels, strict=True)))


def _rename_labels(category: Category, new_labels: dict[str, str]) -> Category:
    return category.map_labels(lambda label: None if label is None else normalize_nfc(new_labels.get(label, label)))


def _translate_step(builder: QueryBuilder, step: TransformStep, schema: Schema, row: Row, as_of: date | None) -> Row:
    """Return the columns that `step` adds or changes."""
    match step:
        case prep.DropColumnsStep():
            return {}
        case ColumnwiseStep():
            columns = [column for column in schema if column.name in step.column_names]
            return {column.name: _translate_columnwise(builder, step, column, row[column.name]) for column in columns}
        case prep.EditColumnsStep():
            edits = [(column, step.edits[column.name]) for column in schema if column.name in step.edits]
            return {edit.name or c.name: _translate_edit(builder, edit, c, row[c.name]) for c, edit in edits}
        case prep.OneHotStep():
            return {
                name: builder.define_variable(name, _make_indicator(row[schema[source].name], label, None))
                for source, outputs in step.outputs.items()
                for name, label in outputs.items()
            }
        case prep.PcaStep():
            return _translate_pca(builder, step, schema, row)
        case prep.MaskStep():
            condition = row[schema[step.condition].name]
            assert not isinstance(condition, Category)
            names = [schema[name].name for name in step.names]
            return {name: _mask_column(builder, name, row[name], make_binary(exp.EQ, condition, 1)) for name in names}
        case prep.FormulaStep():
            name = schema[step.name].name if schema.has_column(step.name) else step.name
            return {name: FormulaTranslator(builder, step, schema, row, as_of).translate_formula()}
    raise make_unsupported_error(tr("the step {name}", name=type(step).__name__))


def _translate_columnwise(builder: QueryBuilder, step: ColumnwiseStep, column: Column, value: ColumnSql) -> ColumnSql:
    name = column.name
    if isinstance(value, Category):
        if isinstance(step, prep.ImputeStep):
            fill_label = normalize_nfc(str(step.values[name]))
            return value.map_labels(lambda label: fill_label if label is None else label)
        raise make_unsupported_error(tr("the step {name}", name=type(step).__name__))
    match step:
        case prep.ImputeStep():
            result = fill_template("COALESCE(x, fill)", x=value, fill=float(step.values[name]))
        case prep.CapStep():
            low, high = map(float, step.bounds[name])
            template = "CASE WHEN x < low THEN low WHEN x > high THEN high ELSE x END"
            result = fill_template(template, x=value, low=low, high=high)
        case prep.RescaleStep():
            offset, divisor, factor, shift = map(float, step.scalings[name])
            result = scale_variable(value, offset, divisor, 1e300 / max(1, abs(factor)))
            if (factor, shift) != (1, 0):
                result = fill_template("x * factor + shift", x=result, factor=factor, shift=shift)
        case prep.DiscretizeStep():
            bounds = [*step.cuts[name], math.inf]
            branches = [(make_binary(exp.LTE, value, float(bound)), code) for code, bound in enumerate(bounds)]
            labels = step.transform_column(column).labels
            return define_category(builder, name, labels, None, lambda _: make_case(branches, MISSING_CODE))
        case prep.NumericToNominalStep():
            return _match_numbers(builder, step.transform_column(column), value, step.numbers[name], _LABEL_TOLERANCE)
        case _:
            raise make_unsupported_error(tr("the step {name}", name=type(step).__name__))
    return builder.define_variable(name, result)


def scale_variable(variable: Sql, offset: float, divisor: float, limit: float) -> Sql:
    """Return (`variable` − `offset`) / `divisor`, with a magnitude of at most about `limit`."""
    if math.isinf(divisor):
        return fill_template("CASE WHEN x IS NOT NULL THEN 0e0 END", x=variable)
    clamped = clamp_magnitude(variable, 1 / divisor, limit)
    return fill_template("(x - shift) / divisor", x=clamped, shift=offset, divisor=divisor)


def _match_numbers(
    builder: QueryBuilder, column: Column, value: Sql, numbers: Sequence[float], tolerance: float
) -> Category:
    """Return the label of `column` whose entry in `numbers` is within `tolerance` of `value`, or a missing value."""

    def test_number(number: float) -> Sql:
        return fill_template("x BETWEEN low AND high", x=value, low=number - tolerance, high=number + tolerance)

    def build_code(codes: list[int]) -> Sql:
        return make_case([(test_number(numbers[code]), code) for code in codes], OTHER_CODE)

    return define_category(builder, column.name, column.labels, None, build_code)


def _translate_edit(builder: QueryBuilder, edit: prep.ColumnEdit, column: Column, value: ColumnSql) -> ColumnSql:
    new_type, labeled_column = edit.type or column.type, replace(column, labels=edit.labels)
    if isinstance(value, Category):
        if column.type == ColumnType.NOMINAL and new_type in (ColumnType.NOMINAL, ColumnType.STRING):
            return _rename_labels(value, edit.merge) if edit.merge else value
        if new_type == ColumnType.NOMINAL and value.source_text is not None:
            category = read_labels(builder, labeled_column, value.source_text, None, match_variants=False)
            return _rename_labels(category, edit.merge)
        if new_type == ColumnType.NUMERIC and value.source_text is not None and _has_plain_numbers(edit, column):
            return builder.define_variable(column.name, parse_number(builder, value.source_text))
    elif new_type == ColumnType.NOMINAL and column.type == ColumnType.NUMERIC:
        category = _match_numbers(builder, labeled_column, value, [float(label) for label in edit.labels], 0.0)
        return _rename_labels(category, edit.merge)
    if new_type == column.type:
        return value
    if (column.type, new_type) == (ColumnType.DATE, ColumnType.NUMERIC):
        return _convert_to_days(builder, value)
    subject = tr(
        "the conversion of {column} from {old_type} to {new_type} in Edit Columns",
        column=quote_value(column.name),
        old_type=tr(column.type),
        new_type=tr(new_type),
    )
    raise make_unsupported_error(subject)


def _has_plain_numbers(edit: prep.ColumnEdit, column: Column) -> bool:
    """Whether SQL parses each label of `column` as `edit` does, unlike 1,500 or $5."""
    numbers = edit.transform_values(column, np.arange(len(column.labels), dtype=np.int32))
    plain_numbers = [float(label) if re.match(NUMBER_PATTERN, label) else math.nan for label in column.labels]
    return bool(column.labels) and np.array_equal(numbers, plain_numbers, equal_nan=True)


def _make_indicator(category: ColumnSql, label: str | None, fill_value: float | None) -> Sql:
    assert isinstance(category, Category)
    label = label and normalize_nfc(label)
    return category.look_up_numbers(lambda other: fill_value if other is None else float(other == label))


def _translate_pca(builder: QueryBuilder, step: prep.PcaStep, schema: Schema, row: Row) -> Row:
    centered = []
    for term in step.terms:
        value = row[schema[term.column].name]
        if isinstance(value, Category):
            value = _make_indicator(value, term.label, term.fill)
        else:
            value = fill_template(
                "COALESCE(x, fill)", x=clamp_magnitude(value, 1 / term.divisor, 1e300), fill=term.fill
            )
        centered.append(builder.define_variable(term.column, make_binary(exp.Sub, value, term.mean)))

    def project(loadings: Sequence[float]) -> Sql:
        entries = zip(loadings, step.terms, centered, strict=True)
        return builder.sum_terms([make_binary(exp.Mul, loading / term.divisor, x) for loading, term, x in entries])

    return {name: builder.define_variable(name, project(loadings)) for name, loadings in step.loadings.items()}


def _mask_column(builder: QueryBuilder, name: str, value: ColumnSql, is_masked: Sql) -> ColumnSql:
    if not isinstance(value, Category):
        return builder.define_variable(name, make_case([(is_masked, None)], value))
    masked_code = min(_MASKED_CODE, min(value.labels) - 1)
    code = builder.define_variable(name, make_case([(is_masked, masked_code)], value.code), "code")
    return Category(code, {**value.labels, masked_code: None}, value.used_codes)
