"""The text report of a clustering's evaluation scores."""

import math
from dataclasses import dataclass, replace
from typing import Self

from flowtool.data import format_percent
from flowtool.data.redaction import mask_labels, select_rare_labels
from flowtool.engine import register_output_type
from flowtool.evaluation import EvaluationScores, LabeledPoints, describe_silhouette
from flowtool.evaluation.scores import MAX_MATCHED_CLASSES, MAX_MATCHED_CLUSTERS
from flowtool.language import mark_translatable, tr, use_invariant_numbers
from flowtool.report.output_types import TextOutput
from flowtool.utils.formatting import (
    escape_control_characters,
    format_compact_number,
    format_count,
    format_text_table,
    quote_value,
)

_MIN_PARTIAL_MATCH = 0.4
_AGREEMENT_MESSAGES = (
    (0.8, mark_translatable("The clusters match the classes in {column} closely.")),
    (_MIN_PARTIAL_MATCH, mark_translatable("The clusters partly match the classes in {column}.")),
    (0.05, mark_translatable("The clusters are loosely related to the classes in {column}.")),
    (-math.inf, mark_translatable("The clusters show no clear relation to the classes in {column}.")),
)


@dataclass(frozen=True)
class ScoresOutput(EvaluationScores, TextOutput):
    """The scores of a clustering, with their text report as `content`."""

    port_name = "scores"

    @classmethod
    @use_invariant_numbers()
    def from_scores(cls, scores: EvaluationScores, labeled_points: LabeledPoints) -> Self:
        output = cls(content="", **vars(scores))
        lines = output._format_internal_scores(labeled_points)
        if scores.class_name is not None:
            lines += ["", *output._format_external_scores(quote_value(scores.class_name))]
        return replace(output, content="\n".join(lines))

    @use_invariant_numbers()
    def redact(self, show_ids: bool) -> Self:
        if self.class_name is None or (contingency := self.classes_to_clusters) is None:
            return self
        rare_labels = select_rare_labels(contingency.classes, map(sum, zip(*contingency.counts, strict=True)))
        masked = dict(zip(contingency.classes, mask_labels(contingency.classes, rare_labels), strict=True))
        assigned_classes = [None if label is None else masked[label] for label in contingency.assigned_classes]
        output = replace(
            self,
            classes_to_clusters=contingency._replace(classes=list(masked.values()), assigned_classes=assigned_classes),
        )
        old_text, new_text = (
            "\n".join(scores._format_external_scores(quote_value(self.class_name))) for scores in (self, output)
        )
        return replace(output, content=self.content.removesuffix(old_text) + new_text)

    def _format_internal_scores(self, labeled_points: LabeledPoints) -> list[str]:
        interpretation = tr(
            "Silhouette {value}: {interpretation}.",
            value=f"{self.silhouette:.2f}",
            interpretation=describe_silhouette(self.silhouette),
        )
        error_label = tr("Sum of distances") if labeled_points.points.space.manhattan else "SSE"
        score_rows = [
            [tr("Score"), tr("Value"), tr("Interpretation")],
            [tr("Silhouette"), _format_score(self.silhouette), tr("from -1 to 1; higher is better")],
            ["Calinski-Harabasz", _format_score(self.calinski_harabasz), tr("higher is better, on the same data")],
            ["Davies-Bouldin", _format_score(self.davies_bouldin), tr("from 0 up; lower is better")],
            [error_label, _format_score(self.sse), tr("lower is better, at the same K")],
        ]
        cluster_rows = [
            [
                escape_control_characters(name),
                format_compact_number(size),
                f"{size / sum(self.sizes):.0%}",
                _format_score(score),
            ]
            for name, size, score in zip(self.cluster_names, self.sizes, self.cluster_silhouettes, strict=True)
        ]
        return [
            tr(
                "{table}: {rows} in {clusters}",
                table=escape_control_characters(labeled_points.table.name),
                rows=format_count(len(labeled_points.row_indices), "row"),
                clusters=format_count(len(self.cluster_names), "cluster"),
            ),
            interpretation if len(self.cluster_names) > 1 else tr("The silhouette needs at least two clusters."),
            *filter(None, [self.sample_note]),
            "",
            *format_text_table(score_rows, left_aligned=(0, 2)),
            "",
            *format_text_table([[tr("Cluster"), tr("Size"), tr("Share"), tr("Silhouette")], *cluster_rows]),
            "",
            labeled_points.method_note,
        ]

    def _format_external_scores(self, column_name: str) -> list[str]:
        assert self.adjusted_rand is not None and self.nmi is not None
        template = next(message for threshold, message in _AGREEMENT_MESSAGES if self.adjusted_rand > threshold)
        score_rows = [
            [tr("Score"), tr("Value"), tr("Interpretation")],
            [tr("Adjusted Rand index"), _format_score(self.adjusted_rand), tr("0 is chance, 1 a perfect match")],
            [tr("Normalized mutual information"), _format_score(self.nmi), tr("from 0 to 1; higher is better")],
        ]
        contingency = self.classes_to_clusters
        difference = contingency.describe_largest_class_difference(self.cluster_names) if contingency else ""
        if difference and self.adjusted_rand <= _MIN_PARTIAL_MATCH:
            lines = [
                tr("The clusters differ in {column} by more than chance.", column=column_name),
                difference,
                tr("The scores below are low because they measure whether each cluster is exactly one class."),
            ]
        else:
            lines = [tr(template, column=column_name), *filter(None, [difference])]
        if self.unlabeled_count:
            lines.append(tr("Left out: {rows} without a class.", rows=format_count(self.unlabeled_count, "row")))
        lines += ["", *format_text_table(score_rows, left_aligned=(0, 2)), ""]
        if contingency is None:
            return [
                *lines,
                tr(
                    "Classes to clusters needs at most {clusters} clusters and {classes} classes.",
                    clusters=f"{MAX_MATCHED_CLUSTERS:,}",
                    classes=MAX_MATCHED_CLASSES,
                ),
            ]
        cluster_names = list(map(escape_control_characters, self.cluster_names))
        count_rows = [
            [escape_control_characters(label), *map(str, row)]
            for label, *row in zip(contingency.classes, *contingency.counts, strict=True)
        ]
        fraction_rows = [
            [escape_control_characters(label), *map(format_percent, row)]
            for label, *row in zip(contingency.classes, *contingency.class_fractions, strict=True)
        ]
        assigned_classes = (
            tr("No class") if label is None else escape_control_characters(label)
            for label in contingency.assigned_classes
        )
        return [
            *lines,
            tr("Each class as a share of the cluster:"),
            *format_text_table([[tr("Class"), *cluster_names], *fraction_rows]),
            "",
            tr("Classes to clusters:"),
            *format_text_table([[tr("Class"), *cluster_names], *count_rows]),
            "",
            *(f"{name} <-- {label}" for name, label in zip(cluster_names, assigned_classes, strict=True)),
            "",
            tr(
                "Incorrectly clustered instances: {count} ({percent} %)",
                count=contingency.incorrect,
                percent=format_compact_number(contingency.incorrect_percent),
            ),
        ]


def _format_score(value: float) -> str:
    return "-" if math.isnan(value) else format_compact_number(value)


def _get_scores(output: ScoresOutput) -> dict[str, float | None]:
    names = "silhouette", "calinski_harabasz", "davies_bouldin", "adjusted_rand", "nmi"
    return {name: score for name in names if (score := getattr(output, name)) is not None}


register_output_type(ScoresOutput, name=mark_translatable("evaluation"), get_scores=_get_scores)
