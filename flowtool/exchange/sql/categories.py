"""Nominal values. SQL computes only an integer code, and the steps change the label that each code stands for."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from flowtool.data import normalize_nfc
from flowtool.exchange.sql.builder import QueryBuilder
from flowtool.exchange.sql.expressions import Sql, cast_to_double, make_case, to_sql

MISSING_CODE, OTHER_CODE = -1, -2
UNSEEN_LABEL = "\0unseen"
"""Stands for any label that the training rows did not have."""


@dataclass(frozen=True)
class Category:
    code: Sql
    """A variable that is never NULL."""
    labels: Mapping[int, str | None]
    """The label of each code, in NFC. None is a missing value."""
    used_codes: set[int] = field(default_factory=set)
    """The codes that the query distinguishes from `OTHER_CODE`. The other labels never appear in it."""
    source_text: Sql | None = None
    """The text of the table's column, while no step has changed the labels."""

    matches_variants: bool = False
    """Whether another case or spacing of `source_text` stands for a training label."""
    refine: Callable[[Sequence[str], Collection[str]], Any] | None = None
    """Returns a category that also has codes for further labels. Its second argument names the functions that will
    be applied to the labels (lower, upper, trim), which make more spellings equal."""

    def map_labels(self, function: Callable[[str | None], str | None]) -> Category:
        labels, refine = {code: function(label) for code, label in self.labels.items()}, self.refine
        mapped_refine = (lambda *arguments: refine(*arguments).map_labels(function)) if refine else None
        return replace(self, labels=labels, source_text=None, refine=mapped_refine)

    def _test_codes(self, codes: Sequence[int]) -> Sql:
        self.used_codes.update(codes)
        if len(codes) == 1:
            return exp.EQ(this=self.code, expression=to_sql(codes[0]))
        return exp.In(this=self.code, expressions=[to_sql(code) for code in codes])

    def match_labels(self, predicate: Callable[[str | None], bool]) -> Sql:
        """Return the condition that `predicate` holds for the row's label."""
        default = predicate(self.labels[OTHER_CODE])
        codes = [code for code, label in self.labels.items() if predicate(label) != default]
        condition = self._test_codes(codes) if codes else exp.EQ(this=to_sql(0), expression=to_sql(1))
        return exp.Not(this=exp.Paren(this=condition)) if default else condition

    def look_up_values(self, function: Callable[[str | None], float | None]) -> Sql:
        """Return the result of `function` for the row's label."""
        codes_by_value = defaultdict(list)
        for code, label in self.labels.items():
            codes_by_value[function(label)].append(code)
        default = function(self.labels[OTHER_CODE])
        branches = [(self._test_codes(codes), value) for value, codes in codes_by_value.items() if value != default]
        return make_case(branches, default)

    def look_up_numbers(self, function: Callable[[str | None], float | None]) -> Sql:
        return cast_to_double(self.look_up_values(function))


def define_category(
    builder: QueryBuilder,
    hint: str,
    labels: Sequence[str],
    other_label: str | None,
    build_code: Callable[[list[int]], Sql],
) -> Category:
    """Define a category whose code `build_code` computes, given the indices of the `labels` that the query uses."""
    used_codes: set[int] = set()
    code = builder.define_deferred_variable(hint, lambda: build_code(sorted(c for c in used_codes if c >= 0)), "code")
    labels_by_code = {**dict(enumerate(map(normalize_nfc, labels))), MISSING_CODE: None, OTHER_CODE: other_label}
    return Category(code, labels_by_code, used_codes)


def index_labels(labels: Sequence[str]) -> dict[str | None, int]:
    """Return the index of each of a column's `labels`, keyed like the labels of a `Category`."""
    return {normalize_nfc(label): index for index, label in enumerate(labels)}
