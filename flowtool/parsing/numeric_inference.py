"""Decide whether a text column holds amounts or durations, and which decimal separator each numeric column has."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from flowtool.corrections import Correction
from flowtool.data import Column, ColumnType
from flowtool.errors import Fix
from flowtool.language import tr
from flowtool.parsing.amounts import AmountTemplate, interpret_template, is_amount
from flowtool.parsing.column_evidence import AmbiguousNumber, InferredType, ParseMode, ParseSummary, TextColumnBlock
from flowtool.parsing.durations import is_duration
from flowtool.parsing.numbers import DECIMAL_SEPARATORS, NON_CANONICAL_PATTERN, PHONE_PATTERN, is_number
from flowtool.parsing.options import ParseOptions
from flowtool.parsing.stray_cells import MIN_CONTINUOUS_VALUES, MIN_QUANTITY_VALUES, are_failures_stray
from flowtool.parsing.text_column import TextColumn
from flowtool.utils.formatting import format_name_list, quote_value

_NUMBER_ABOVE_ONE_PATTERN = r"^[-+]?(?:[2-9]|1[0-9]|1[.,]0*[1-9])[0-9.,]*$"


def infer_requested_numeric_type(column: TextColumn) -> InferredType:
    """Return the type for a column that the user has set to numeric. Cells that do not parse become missing."""
    mode = ParseMode.DURATIONS if any(map(is_duration, sample := column.sample_values())) else ParseMode.AMOUNTS
    if mode == ParseMode.DURATIONS and sum(map(is_duration, sample)) < sum(map(is_amount, sample)):
        mode = ParseMode.AMOUNTS
    conventions, summary = column.find_best_conventions(mode)
    templates = _collect_templates(column) if mode == ParseMode.AMOUNTS else {}
    warning = column.format_failure_warning(summary.failures[conventions[0]], tr("a number"))
    return replace(_make_numeric_type(column, mode, conventions, summary, templates), warning=warning)


def infer_numeric_type_from_text(column: TextColumn, sample: Sequence[str]) -> InferredType | Correction | None:
    """Return a numeric type, or else the reason why a column that resembles numbers stays text, or None."""
    if not column.options.is_id_column(column.name) and sum(map(is_duration, sample)) > len(sample) / 4:
        return _infer_duration_type(column)
    if sum(map(is_amount, sample)) <= len(sample) / 2:
        return None
    if column.options.is_id_column(column.name) or column.is_mostly_identifiers():
        return _explain_identifiers(column)
    conventions, summary = column.find_best_conventions(ParseMode.AMOUNTS)
    cells, failures = column.summarize_cells(ParseMode.AMOUNTS, conventions[0]), summary.failures[conventions[0]]
    templates, is_continuous = _collect_templates(column), len(cells.distinct_values) >= MIN_CONTINUOUS_VALUES
    units = sorted({template.unit for template in templates.values()} - {""})
    has_prefixed_letters = any(re.search(r"[A-Za-z]#", text) for text in templates)
    if has_prefixed_letters and not column.count_regex_matches("[.,]").row_count:
        return None  # KR1001 is a code, although kr is a currency
    bare_magnitudes = [text for text, template in templates.items() if template.exponent and not template.unit]
    if bare_magnitudes and any(template.unit and not template.is_currency for template in templates.values()):
        units.append(bare_magnitudes[0])  # beside 5 KB, 5 B is not five billion
    if len(units) > 1 and isinstance(durations := _infer_duration_type(column), InferredType):
        return durations
    if len(units) > 1 or (
        units == ["%"]
        and column.options.resolved_percentages == "fraction"
        and column.count_regex_matches(_NUMBER_ABOVE_ONE_PATTERN).row_count
    ):
        examples = {template.unit: text for text, template in templates.items()}.values()
        reason = tr("its numbers have different units, as in {examples}.", examples=format_name_list(list(examples)))
        return column.make_text_correction(reason, is_continuous, ColumnType.NUMERIC)
    if not are_failures_stray(cells, may_be_codes=not units and all(v.is_integer() for v in cells.distinct_values)):
        reason = tr("{first} is not a valid number.", first=column.format_first_match(failures))
        return column.make_text_correction(reason, is_continuous, ColumnType.NUMERIC)
    if len(cells.distinct_values) < MIN_QUANTITY_VALUES and any(t.may_be_code for t in templates.values()):
        return None
    inferred = _make_numeric_type(column, ParseMode.AMOUNTS, conventions, summary, templates)
    messages = [column.format_failure_warning(failures, tr("a number"))]
    if set(templates) - {"#", "-#", "+#"}:
        example = quote_value(
            next((text for text in sample if is_amount(text) and not is_number(text)), max(templates, key=len))
        )
        message = (
            tr("Column {name}: percentages such as {example} were read as fractions, so that 100% is 1.")
            if inferred.percentages == "fraction"
            else tr("Column {name}: amounts such as {example} were read as numbers.")
        )
        messages.insert(0, message.format(name=quote_value(column.name), example=example))
    return _with_correction(column, inferred, messages, is_warning=failures.row_count > 0)


def _infer_duration_type(column: TextColumn) -> InferredType | Correction:
    conventions, summary = column.find_best_conventions(ParseMode.DURATIONS)
    cells, failures = column.summarize_cells(ParseMode.DURATIONS, conventions[0]), summary.failures[conventions[0]]
    if not are_failures_stray(cells):
        reason = tr("{first} is not a valid time or duration.", first=column.format_first_match(failures))
        is_continuous = len(cells.distinct_values) >= MIN_CONTINUOUS_VALUES
        return column.make_text_correction(reason, is_continuous, ColumnType.NUMERIC)
    messages = [
        tr("Column {name}: times and durations were read as numbers of days.", name=quote_value(column.name)),
        column.format_failure_warning(failures, tr("a number")),
    ]
    inferred = _make_numeric_type(column, ParseMode.DURATIONS, conventions, summary, {})
    return _with_correction(column, inferred, messages, is_warning=failures.row_count > 0)


def _with_correction(column: TextColumn, inferred: InferredType, messages: list[str], is_warning: bool) -> InferredType:
    if message := " ".join(filter(None, messages)):
        inferred.corrections = (column.make_type_correction(message, is_warning, ColumnType.NOMINAL),)
    return inferred


def _collect_templates(column: TextColumn) -> dict[str, AmountTemplate]:
    """Return the valid templates of the column's cells, in sorted order."""
    texts = sorted(set[str]().union(*column.map_blocks(TextColumnBlock.get_amount_templates)))
    templates = {text: template for text in texts if (template := interpret_template(text))}
    # 1.8m is a length, unless other cells have a currency or a magnitude, as 500k has.
    if all(text.strip("#+- ") in ("", "m") for text in templates):
        return {text: template for text in templates if (template := interpret_template(text, m_is_unit=True))}
    return templates


def _make_numeric_type(
    column: TextColumn,
    mode: ParseMode,
    conventions: list[str],
    summary: ParseSummary,
    templates: dict[str, AmountTemplate],
) -> InferredType:
    is_ambiguous = len(conventions) > 1 and summary.ambiguous_rows.row_count > 0
    currencies = [template for template in templates.values() if template.is_currency]
    if is_ambiguous and currencies and not any(template.exponent for template in templates.values()):
        grouping = max(conventions, key=lambda convention: abs(summary.ambiguous_values[convention]))
        if grouping == "point" or all(template.has_no_third_decimal for template in currencies):
            conventions, is_ambiguous = [grouping], False
    has_percentages = any(template.exponent < 0 for template in templates.values())
    return InferredType(
        Column(column.name, ColumnType.NUMERIC, is_duration=mode == ParseMode.DURATIONS),
        mode,
        m_is_unit=any(template.unit == "m" for template in templates.values()),
        percentages=column.options.resolved_percentages if has_percentages else "",
        decimal_candidates=tuple(conventions) if mode == ParseMode.AMOUNTS else (),
        ambiguous_number=AmbiguousNumber(summary.ambiguous_rows.first_row, summary.ambiguous_values)
        if is_ambiguous
        else None,
    )


def _explain_identifiers(column: TextColumn) -> Correction | None:
    reasons = {
        r"^0[0-9 ]|[0-9]{16}": tr("{first} has a leading zero or over 15 digits, as ids do."),
        PHONE_PATTERN: tr("{first} looks like a telephone number."),
    }
    if column.options.is_id_column(column.name):
        reasons = {NON_CANONICAL_PATTERN: tr("it is an id, and {first} is not a plain integer.")} | reasons
    for pattern, reason in reasons.items():
        if (matches := column.count_regex_matches(pattern)).row_count:
            reason = reason.format(first=column.format_first_match(matches))
            return column.make_text_correction(reason, False, ColumnType.NUMERIC)
    return None


def collect_decimal_votes(inferred_types: Sequence[InferredType]) -> set[str]:
    """Return the decimal separators that some column requires."""
    return {inferred.decimal_candidates[0] for inferred in inferred_types if len(inferred.decimal_candidates) == 1}


def resolve_decimal_separators(
    inferred_types: Sequence[InferredType], options: ParseOptions, format_location: Callable[[int], str]
) -> str:
    """Choose the decimal separator of each numeric column. Return it, or "" if no value depends on it."""
    numeric = [inferred for inferred in inferred_types if inferred.decimal_candidates]
    votes = collect_decimal_votes(numeric)
    has_default = options.defaults.decimal != "auto"
    decimal = (
        next(iter(votes)) if len(votes) == 1 else options.defaults.decimal if has_default else options.fallback_decimal
    )
    for inferred in numeric:
        inferred.convention = decimal if decimal in inferred.decimal_candidates else inferred.decimal_candidates[0]
        if inferred.ambiguous_number and len(votes) != 1 and not has_default:
            row, values = inferred.ambiguous_number
            other = next(candidate for candidate in DECIMAL_SEPARATORS if candidate != decimal)
            message = tr(
                "Column {name} is valid with both decimal separators: the number in {location} was read as "
                "{value:.15g}, with a decimal {separator}, but could be {other:.15g}.",
                name=quote_value(inferred.column.name),
                location=format_location(row),
                value=values[decimal],
                separator=tr("point") if decimal == "point" else tr("comma"),
                other=values[other],
            )
            label = tr("Use a decimal point") if other == "point" else tr("Use a decimal comma")
            inferred.corrections += (Correction(message, True, (Fix(label, {"decimal": other}),)),)
    return decimal if votes or any(inferred.ambiguous_number for inferred in numeric) else ""
