"""The predictors of linear and logistic regression."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import Annotated, ClassVar

import numpy as np
from pydantic import AfterValidator, Field

from flowtool.data import Column, ColumnType, format_at_reference_precision
from flowtool.language import tr
from flowtool.learn.linear.terms import LinearTerm, compute_linear_scores
from flowtool.learn.probabilities import compute_softmax
from flowtool.learn.training_set import Features
from flowtool.model.supervised.predictors.base import SupervisedPredictor
from flowtool.model.supervised.text_formatting import format_java_double
from flowtool.utils.formatting import format_compact_number, format_name_list, format_text_table
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

_MAX_EFFECT_COUNT = 15


def _format_term_name(term: LinearTerm, columns: Sequence[Column]) -> str:
    column = columns[term.column]
    return (
        f"{column.name}={','.join(column.labels[code] for code in term.labels) or '?'}"
        if column.labels
        else column.name
    )


def _list_strongest_effects(
    terms: Sequence[LinearTerm], output: int, columns: Sequence[Column]
) -> list[tuple[str, str, float]]:
    """Return a column name, a typical change in it and its effect on `output`, for the most influential terms."""
    effects, reference_texts = [], dict[int, str]()
    largest_terms = nlargest(  # a tie keeps the order of terms
        _MAX_EFFECT_COUNT, terms, key=lambda term: abs(term.coefficients[output]) * term.deviation
    )
    for term in largest_terms:
        column, step = columns[term.column], 1.0
        if column.labels:
            if term.column not in reference_texts:
                used_codes = {code for other in terms if other.column == term.column for code in other.labels}
                other_labels = [label for code, label in enumerate(column.labels) if code not in used_codes]
                reference_texts[term.column] = format_name_list(other_labels, 3)
            change = tr(
                "{label} instead of {reference}",
                label=column.labels[term.labels[0]] if term.labels else "?",
                reference=reference_texts[term.column],
            )
        else:
            step = term.typical_step
            change = f"+{format_compact_number(step)}"
            change = tr("{change} days", change=change) if column.type == ColumnType.DATE else change
        effects.append((column.name, change, step * term.coefficients[output]))
    return effects


@dataclass(frozen=True, eq=False)
class _LinearPredictor(SupervisedPredictor):
    # A call into Python for each term lets other threads take the GIL while a long list is validated.
    terms: Annotated[tuple[Annotated[LinearTerm, AfterValidator(lambda term: term)], ...], Field(alias="terms")]
    intercepts: Annotated[tuple[float, ...], Field(alias="intercepts")]
    has_reference_labels: Annotated[bool, Field(alias="reference_labels")]
    """Whether each indicator compares one label with the labels that have no term, unlike in Weka's coding."""

    def _has_valid_outputs(self, label_counts: IndexArray, output_count: int) -> bool:
        return (
            len(self.intercepts) == output_count
            and bool(np.isfinite(self.intercepts).all())
            and all(term.is_valid_for(label_counts, output_count) for term in self.terms)
        )


@dataclass(frozen=True, eq=False)
class LinearRegressionPredictor(_LinearPredictor):
    kind: ClassVar[str] = "linear-regression"

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        return compute_linear_scores(features, self.terms, self.intercepts, progress_callback).T

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        def align(value: float) -> str:
            whole, point, decimals = format_compact_number(value).partition(".")
            return f"{whole:>7}{point + decimals:<5}"

        lines = ["Linear Regression Model", "", f"{class_column.name} =", ""]  # not translated
        lines += [f"{align(t.coefficients[0])} * {_format_term_name(t, feature_columns)} +" for t in self.terms]
        lines.append(align(self.intercepts[0]).rstrip())
        if self.has_reference_labels and self.terms:
            rows = [
                [name, change, "+" * (effect > 0) + format_at_reference_precision(effect)]
                for name, change, effect in _list_strongest_effects(self.terms, 0, feature_columns)
            ]
            title = tr("Strongest effects on {column}, with the other columns fixed", column=class_column.name)
            header = [tr("Column"), tr("Change"), tr("Effect")]
            lines += ["", title, "", *format_text_table([header, *rows], left_aligned=(0, 1))]
        return "\n".join(lines)

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        return not class_count and self._has_valid_outputs(label_counts, 1)


@dataclass(frozen=True, eq=False)
class LogisticPredictor(_LinearPredictor):
    """The outputs are the log odds of each other class against `reference_class`."""

    kind: ClassVar[str] = "logistic-regression"

    reference_class: Annotated[int, Field(alias="reference_class")]
    ridge: Annotated[float, Field(alias="ridge", allow_inf_nan=False)]

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        scores = compute_linear_scores(features, self.terms, self.intercepts, progress_callback)
        return compute_softmax(np.insert(scores, self.reference_class, 0, axis=0))

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        labels = list(class_column.labels)
        reference_label = labels.pop(self.reference_class)
        names = [_format_term_name(term, feature_columns) for term in self.terms]
        header = [["", "Class", *[""] * len(labels)][: len(labels) + 1], ["Variable", *labels]]  # not translated

        def format_table(row_names: Sequence[str], values: Iterable[Iterable[float]]) -> list[str]:
            rows = [[name, *map(format_compact_number, row)] for name, row in zip(row_names, values, strict=True)]
            return format_text_table([*header, *rows], 2)

        coefficients = [term.coefficients for term in self.terms]
        with np.errstate(over="ignore"):
            lines = [
                f"Logistic Regression with ridge parameter of {format_java_double(self.ridge)}",  # not translated
                "Coefficients...",  # not translated
                *format_table([*names, "Intercept"], [*coefficients, self.intercepts]),  # not translated
                "\n\nOdds Ratios...",  # not translated
                *format_table(names, map(np.exp, coefficients)),  # converting the whole list would hold the GIL
            ]
            effect_lines = []
            for output, label in enumerate(labels if self.has_reference_labels and self.terms else []):
                rows = [
                    [name, change, f"× {format_at_reference_precision(np.exp(effect))}"]
                    for name, change, effect in _list_strongest_effects(self.terms, output, feature_columns)
                ]
                title = tr(
                    "Strongest effects on the odds of {label} against {reference}, with the other columns fixed",
                    label=f"{class_column.name} = {label}",
                    reference=reference_label,
                )
                effect_header = [tr("Column"), tr("Change"), tr("Odds")]
                effect_lines += [title, "", *format_text_table([effect_header, *rows], left_aligned=(0, 1)), "\n"]
        return "\n".join([*effect_lines, *lines])

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        return 0 <= self.reference_class < class_count and self._has_valid_outputs(label_counts, class_count - 1)
