"""Read the table's columns as `model/input_alignment.py` does: with the types and labels of the training data."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import batched
from typing import Any

from sqlglot import exp

from flowtool.data import Column, ColumnType, Role, normalize_nfc
from flowtool.errors import FlowtoolError
from flowtool.exchange.sql.builder import SOURCE_ALIAS, QueryBuilder, make_unsupported_error
from flowtool.exchange.sql.categories import MISSING_CODE, OTHER_CODE, UNSEEN_LABEL, Category, define_category
from flowtool.exchange.sql.expressions import Sql, fill_template, make_call, make_case
from flowtool.language import tr
from flowtool.model.input_alignment import FLAG_VALUES, is_flag_column, normalize_label, parse_flag
from flowtool.utils.formatting import quote_value

type ColumnSql = Sql | Category
"""A variable with a number or a date's milliseconds since 1970, or a category for labels and text."""

_MAX_NESTED_REPLACEMENTS = 16
_MAX_EXACT_DIGITS = 15
_SPACE_CHARACTERS = "\t\n\r\xa0"
_SPACE_REPLACEMENTS = (
    *((character, " ") for character in _SPACE_CHARACTERS),
    # These three collapse a run of spaces of any length.
    (" ", " \x01"),
    ("\x01 ", ""),
    ("\x01", ""),
)


def make_id_error(name: str) -> FlowtoolError:
    return FlowtoolError(
        tr("This model uses the id {column}, so its SQL would hold ids. Fit it without that.", column=quote_value(name))
    )


def read_column(builder: QueryBuilder, column: Column, value_range: tuple[float, float] | None) -> ColumnSql:
    """Return the table's `column`. `value_range` is that of its numbers in training."""
    dialect, source = builder.dialect, exp.column(exp.to_identifier(column.name, quoted=True), SOURCE_ALIAS)
    text = builder.fill_dialect_template(dialect.to_text, x=source)
    if column.is_duration:
        raise make_unsupported_error(tr("the duration column {column}", column=quote_value(column.name)))
    if column.type == ColumnType.DATE:
        return builder.define_variable(column.name, builder.fill_dialect_template(dialect.to_milliseconds, x=source))
    if column.type != ColumnType.NUMERIC:
        return read_labels(builder, column, text, UNSEEN_LABEL, match_variants=True)
    if value_range and set(value_range) <= {0, 1}:  # the table may store the column as a boolean
        words = {key: float(flag) for key, flag in FLAG_VALUES.items() if isinstance(key, str)}
        number = _match_text(builder, make_call("LOWER", text), words.items(), parse_number(builder, text))
        return builder.define_variable(column.name, number)
    return builder.define_variable(column.name, builder.fill_dialect_template(dialect.to_number, x=source))


def parse_number(builder: QueryBuilder, text: Sql) -> Sql:
    return builder.fill_dialect_template(builder.dialect.parse_number, x=text)


def read_labels(
    builder: QueryBuilder,
    column: Column,
    text: Sql,
    other_label: str | None,
    extra_labels: Sequence[str] = (),
    function_names: Collection[str] = (),
    *,
    match_variants: bool,
) -> Category:
    """Match `text` to the labels of `column`. With `match_variants`, also in another case, spacing or spelling.

    `extra_labels` and `function_names` are the arguments of `Category.refine`.
    """
    get_key = parse_flag if is_flag_column(column) else normalize_label
    key_counts = Counter(map(get_key, column.labels) if match_variants else ())
    labels = [*column.labels, *(x for x in extra_labels if x not in column.labels and key_counts[get_key(x)] != 1)]

    def build_code(codes: list[int]) -> Sql:
        if codes and column.role == Role.ID:
            raise make_id_error(column.name)
        spellings = {unicodedata.normalize(form, labels[code]): code for code in codes for form in ("NFC", "NFD")}
        unique_codes = {key: code for code in codes if key_counts[key := get_key(labels[code])] == 1}
        other_codes = {labels[code]: code for code in codes if get_key(labels[code]) not in unique_codes}
        code = _match_normalized_text(builder, text, other_codes, function_names)
        code = _match_variants(builder, column, text, unique_codes, code) if match_variants else code
        code = _match_text(builder, text, spellings.items(), code)
        return make_case([(fill_template("x IS NULL", x=text), MISSING_CODE)], code)

    return replace(
        define_category(builder, column.name, labels, other_label, build_code),
        source_text=text,
        matches_variants=match_variants and bool(column.labels),
        refine=partial(read_labels, builder, column, text, other_label, match_variants=match_variants),
    )


def _match_normalized_text(
    builder: QueryBuilder, text: Sql, codes: Mapping[str, int], function_names: Collection[str]
) -> Sql | int:
    """Return the code of the label that equals `text` after the functions `function_names`, or `OTHER_CODE`."""
    if not codes or not function_names:
        return OTHER_CODE
    if "trim" in function_names:
        for character in _SPACE_CHARACTERS:
            text = make_call("REPLACE", text, *map(builder.make_text_literal, (character, " ")))
            codes = {label.replace(character, " "): code for label, code in codes.items()}
        text = builder.define_variable("text", make_call("TRIM", text), "text")
        codes = {label.strip(): code for label, code in codes.items()}
    if {"lower", "upper"} & {*function_names}:
        text = fold_case(builder, text, [label.lower() for label in codes], _fold_and_decompose)
        codes = {_fold_and_decompose(label): code for label, code in codes.items()}
    return _match_text(builder, text, codes.items(), OTHER_CODE)


def _match_text(builder: QueryBuilder, text: Sql, results: Iterable[tuple[str, float]], default: Sql | int) -> Sql:
    subject = builder.fill_dialect_template(builder.dialect.to_comparable, x=text)
    return make_case([(builder.make_text_literal(key), result) for key, result in results], default, subject)


def _match_variants(
    builder: QueryBuilder, column: Column, text: Sql, codes_by_key: Mapping[Any, int], default: Sql | int
) -> Sql:
    """Return the code of the label that `text` is a variant of, by its key in `codes_by_key`, or `default`."""
    if is_flag_column(column):
        codes_by_key = {key: codes_by_key[flag] for key, flag in FLAG_VALUES.items() if flag in codes_by_key}
    numbers = [
        (float(key), code)
        for key, code in codes_by_key.items()
        if isinstance(key, Decimal) and len(key.normalize().as_tuple().digits) <= _MAX_EXACT_DIGITS
    ]
    words = {_fold_and_decompose(key): code for key, code in codes_by_key.items() if isinstance(key, str)}
    folded = fold_case(builder, text, words, _fold_and_decompose, _SPACE_REPLACEMENTS)
    number_code = make_case(numbers, default, parse_number(builder, text))
    return _match_text(builder, make_call("TRIM", folded), words.items(), number_code)


def _fold_and_decompose(text: str) -> str:
    return unicodedata.normalize("NFD", text.casefold())


def fold_case(
    builder: QueryBuilder,
    text: Sql,
    targets: Iterable[str],
    fold: Callable[[str], str],
    replacements: Sequence[tuple[str, str]] = (),
) -> Sql:
    """Return the lowercase form `fold` of `text`, as far as the characters of `targets` go, after `replacements`.

    LOWER handles only ASCII in SQLite, so each other character needs a REPLACE.
    """
    characters = {variant for c in normalize_nfc("".join(targets)) if not c.isascii() for variant in (c, c.upper())}
    pairs = [*replacements, *((c, fold(c)) for c in sorted(characters) if len(c) == 1 and c != fold(c))]
    for index, chunk in enumerate(batched(pairs, _MAX_NESTED_REPLACEMENTS, strict=False)):
        text = builder.define_variable("text", text, "text") if index else text
        for pair in chunk:
            text = make_call("REPLACE", text, *map(builder.make_text_literal, pair))
    return make_call("LOWER", text)
