"""A chart that compares clusterings by their scores and contingency tables."""

import math
from dataclasses import dataclass, replace

from flowtool.charts.chart import Chart
from flowtool.data.redaction import mask_labels, select_rare_labels
from flowtool.evaluation import ClusteringScores, ComparisonResult, PairwiseAgreement
from flowtool.evaluation.comparison_result import CHANCE_ADJUSTED_RAND
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import escape_control_characters, format_display_number, format_text_table, quote_value
lazy from flowtool.charts.clustering.comparison_drawing import draw_comparison
lazy from flowtool.charts.rendering.figure import ChartFigure

SCORE_ROW_HEIGHT = 22
TABLE_ROW_HEIGHT = 19
TABLE_HEADER_HEIGHT = 62
_MAX_CLUSTERINGS_FOR_ALL_PAIRS = 4


@dataclass(frozen=True, eq=False)
class ComparisonChart(Chart):
    title = mark_translatable("Comparison")

    comparison: ComparisonResult

    def redact(self, show_ids: bool) -> ComparisonChart:
        def mask_classes(pair: PairwiseAgreement) -> PairwiseAgreement:
            rare_labels = select_rare_labels(pair.column_labels, pair.counts.sum(axis=0).tolist())
            return pair._replace(column_labels=mask_labels(pair.column_labels, rare_labels))

        against_classes = tuple(map(mask_classes, self.against_classes))
        return replace(self, comparison=replace(self.comparison, against_classes=against_classes))

    @property
    def clusterings(self) -> tuple[ClusteringScores, ...]:
        return self.comparison.clusterings

    @property
    def pairs(self) -> tuple[PairwiseAgreement, ...]:
        return self.comparison.pairs

    @property
    def against_classes(self) -> tuple[PairwiseAgreement, ...]:
        return self.comparison.against_classes

    @property
    def contingency_table_pairs(self) -> list[PairwiseAgreement]:
        """The pairs whose contingency tables are shown. With many clusterings, each is paired only with the first."""
        count = len(self.clusterings)
        return [
            *(self.pairs if count <= _MAX_CLUSTERINGS_FOR_ALL_PAIRS else self.pairs[: count - 1]),
            *self.against_classes,
        ]

    def format_score_columns(self, compact: bool = False) -> list[tuple[str, str, list[str], int | None]]:
        """Return the heading, hint, cell texts and best row index of each score column.

        `compact` omits Calinski-Harabasz and SSE.
        """
        clusterings = self.clusterings
        columns: list[tuple[str, str, list[str], int | None]] = [
            ("K", "", [format_number(len(c.sizes)) for c in clusterings], None)
        ]
        if any(clustering.noise_weight for clustering in clusterings):
            columns.append(
                (tr("Noise"), "", [format_number(clustering.noise_fraction, ".1%") for clustering in clusterings], None)
            )
        higher_hint, lower_hint = tr("higher is better"), tr("lower is better")
        is_sse_comparable = len({(len(clustering.sizes), clustering.noise_weight) for clustering in clusterings}) == 1
        is_sse_comparable &= self.comparison.has_shared_points
        error_heading = tr("Sum of distances") if self.comparison.manhattan else "SSE"
        metrics = [
            (tr("Silhouette"), higher_hint, [clustering.silhouette for clustering in clusterings], 1),
            ("Calinski-Harabasz", higher_hint, [clustering.calinski_harabasz for clustering in clusterings], 1),
            ("Davies-Bouldin", lower_hint, [clustering.davies_bouldin for clustering in clusterings], -1),
            (
                error_heading,
                tr("lower, at equal K"),
                [clustering.sse for clustering in clusterings],
                -is_sse_comparable,
            ),
        ]
        metrics = metrics[::2] if compact else metrics
        if self.against_classes:
            rand_indices = [pair.adjusted_rand for pair in self.against_classes]
            metrics.append(
                (
                    tr("Match with classes"),
                    tr("adjusted Rand"),
                    rand_indices,
                    int(max(rand_indices) > CHANCE_ADJUSTED_RAND),
                )
            )
        for heading, hint, values, sign in metrics:
            cells = [
                "-" if math.isnan(v) else format_number(v, ".3f") if abs(v) < 10 else _format_large_number(v)
                for v in values
            ]
            valid_rows = [row for row, value in enumerate(values) if sign and not math.isnan(value)]
            ranking = sorted(valid_rows, key=[-sign * value for value in values].__getitem__)
            has_unique_best = len(ranking) > 1 and cells[ranking[0]] != cells[ranking[1]]
            columns.append((heading, hint, cells, ranking[0] if has_unique_best else None))
        return columns

    def format_pair_caption(self, pair: PairwiseAgreement) -> str:
        if any(pair is class_pair for class_pair in self.against_classes):
            return tr("{first} against the classes in {column}", first=pair.first, column=quote_value(pair.second, 20))
        return tr("{first} against {second}", first=pair.first, second=pair.second)

    def compute_contingency_grid_layout(self, width: int) -> tuple[int, int, int]:
        """Return the number of contingency tables per row, and the width and height of each."""
        max_column_count = max(len(pair.column_labels) for pair in self.contingency_table_pairs)
        tables_per_row = max(
            1, min(len(self.contingency_table_pairs), (width - 12) // max(290, 90 + 58 * max_column_count))
        )
        return (
            tables_per_row,
            (width - 12) // tables_per_row,
            TABLE_HEADER_HEIGHT
            + TABLE_ROW_HEIGHT * max(len(pair.row_labels) for pair in self.contingency_table_pairs)
            + 14,
        )

    def draw(self, figure: ChartFigure) -> None:
        draw_comparison(self, figure)

    def get_min_height(self, width: int) -> int:
        tables_per_row, _, height = self.compute_contingency_grid_layout(width)
        line_count = sum(
            len(text) * 7 // max(100, width - 90) + 1 for text in (str(self.comparison), self.comparison.method_note)
        )
        return (
            17 * line_count
            + 66
            + SCORE_ROW_HEIGHT * len(self.clusterings)
            + height * -(-len(self.contingency_table_pairs) // tables_per_row)
        )

    def text(self) -> str:
        columns = [[heading, *cells] for heading, _, cells, _ in self.format_score_columns()]
        titles = [
            tr("Clustering"),
            *(f"{clustering.letter}  {escape_control_characters(clustering.title)}" for clustering in self.clusterings),
        ]
        agreement_rows = [[tr("Pair"), tr("Adjusted Rand"), "NMI", tr("Rows agreeing"), tr("Interpretation")]]
        for pair in (*self.pairs, *self.against_classes):
            percentage = "-" if pair.agreeing is None else format_number(pair.agreeing, ".1%")
            agreement_rows.append(
                [
                    self.format_pair_caption(pair),
                    format_number(pair.adjusted_rand, ".3f"),
                    format_number(pair.nmi, ".3f"),
                    percentage,
                    pair.interpretation,
                ]
            )
        lines = [str(self.comparison), "", *format_text_table(list(zip(titles, *columns, strict=True))), ""]
        lines += format_text_table(agreement_rows, left_aligned=(0, 4))
        for pair in self.contingency_table_pairs:
            rows = [
                [escape_control_characters(name), *map(str, row)]
                for name, row in zip(pair.row_labels, pair.counts, strict=True)
            ]
            lines += [
                "",
                self.format_pair_caption(pair) + ":",
                *format_text_table([["", *map(escape_control_characters, pair.column_labels)], *rows]),
            ]
        return "\n".join([*lines, "", self.comparison.method_note])


def _format_large_number(value: float) -> str:
    return format_number(value, ",.1f") if abs(value) < 1e9 else format_display_number(float(f"{value:.4g}"))
