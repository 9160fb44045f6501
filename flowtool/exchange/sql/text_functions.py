"""The formula functions that search and slice text."""

import unicodedata
from collections.abc import Sequence

from sqlglot import exp

from flowtool.errors import FlowtoolError
from flowtool.exchange.sql.builder import QueryBuilder
from flowtool.exchange.sql.categories import UNSEEN_LABEL, Category
from flowtool.exchange.sql.expressions import Sql, fill_template, make_case, to_sql
from flowtool.exchange.sql.inputs import fold_case
from flowtool.language import tr
from flowtool.utils.formatting import quote_value

SEARCH_FUNCTIONS = {"contains": "%{}%", "startswith": "{}%", "endswith": "%{}"}
"""The LIKE pattern of each function."""
_MAX_MATCHED_LABELS = 100
"""A column with more labels may hold names, which must not enter the query."""


def get_label_text(builder: QueryBuilder, category: Category, name: str, *, match_labels: bool) -> Sql | None:
    """Return the text of `category`, or None if a step has made that of an unseen label unavailable.

    With `match_labels`, a variant spelling gives the text of its training label. `name` is its text in the formula.
    """
    if category.source_text is None and UNSEEN_LABEL in category.labels.values():
        return None
    if category.source_text is not None and not (match_labels and category.matches_variants):
        return category.source_text
    if category.source_text is not None and len(category.labels) > _MAX_MATCHED_LABELS:
        message = tr(
            "SQL cannot express text functions of {column}, because the query would list its many labels. Set its "
            "type to string in the loader, and fit the model again.",
            column=quote_value(name),
        )
        raise FlowtoolError(message)
    labels = [label for label in dict.fromkeys(category.labels.values()) if label is not None and label != UNSEEN_LABEL]
    branches = [(category.match_labels({label}.__contains__), builder.make_text_literal(label)) for label in labels]
    return make_case(branches, category.source_text)


def slice_text(builder: QueryBuilder, name: str, text: Sql, counts: Sequence[int]) -> Sql:
    """Translate left, right or mid. `counts` are the arguments after `text`."""
    if name == "right" and builder.dialect.name != "sqlite":
        return exp.Right(this=text, expression=to_sql(counts[0]))
    start = {"left": 1, "right": -counts[0], "mid": max(1, counts[0])}[name]
    return exp.Substring(this=text, start=to_sql(start), length=to_sql(counts[-1]))


def search_text(builder: QueryBuilder, name: str, text: Sql, part: str) -> Sql:
    """Return the predicate `name`, one of `SEARCH_FUNCTIONS`, which ignores case."""
    pattern, part, dialect_name = SEARCH_FUNCTIONS[name], part.lower(), builder.dialect.name
    characters = sorted(set(part + part.upper()))
    compositions = [(nfd, c) for c in characters if (nfd := unicodedata.normalize("NFD", c)) != c]
    text = fold_case(builder, text, [part], str.lower, compositions)
    special_characters = {"bigquery": "\\%_", "tsql": "!%_["}.get(dialect_name, "!%_")
    escaped = "".join(special_characters[0] + c if c in special_characters else c for c in part)
    template = "x LIKE y" if dialect_name == "bigquery" else "x LIKE y ESCAPE '!'"
    return fill_template(template, x=text, y=builder.make_text_literal(pattern.format(escaped)))
