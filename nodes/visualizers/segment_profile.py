from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

lazy import numpy as np

from flowtool import store
from flowtool.data import ColumnType, Table
from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.language import tr
from flowtool.model import LABEL_COLUMN_TYPES, profile
from flowtool.utils.formatting import format_name_list
lazy from flowtool.charts import LabelPredicate, get_or_create_segment_predicates, remap_predicate_segment_codes
lazy from flowtool.charts.segments import SegmentProfileChart


class SegmentProfileOutputs(NamedTuple):
    chart: "SegmentProfileChart"
    selected: Table


class SegmentProfile(Node):
    """Describe each segment in plain words and original units, with a heat map and if-then rules."""

    info = Info(
        "segment-profile",
        "Segment Profile",
        "Visualizers",
        "card-account-details-outline",
        ("explain", "describe clusters", "cards", "heat map", "rules", "personas"),
    )

    cluster_column: str | None = param(
        None, "Segment column", names=Columns(LABEL_COLUMN_TYPES, 'The column "cluster"')
    )
    class_column: str | None = param(
        None,
        "Class",
        "Each card shows this column's rate or mean, and its lift.",
        names=Columns(profile.CLASS_TYPES, "The class column, if any"),
    )
    class_label: str | None = param(
        None,
        "Class label",
        'The label whose rate is shown. Empty means "yes", a flag\'s 1, or the rarer of two labels.',
    )
    total_column: str | None = param(
        None,
        "Share of",
        "Each card shows its share of this column's total, such as revenue.",
        names=Columns((ColumnType.NUMERIC,), "Nothing"),
    )
    segments: tuple[int, ...] = param(
        (),
        "Selected segments",
        'Their rows go to the "selected" output. Click a card, or enter indices from 0.',
        postprocessing=True,
    )
    anchors: tuple[LabelPredicate, ...] = param(
        (),
        "Anchors",
        "Signatures that identify the selected segments after the clusters are renumbered.",
        postprocessing=True,
        hidden=True,
    )

    def selects_population(self) -> bool:
        return True

    def run(self, ctx: Context, data: Table) -> SegmentProfileOutputs:
        segment_profile = profile.Profile.of(
            data,
            self.cluster_column,
            ctx.tick,
            class_column=self.class_column,
            class_label=self.class_label or None,
            total_column=self.total_column,
        )
        return SegmentProfileOutputs(SegmentProfileChart(data, segment_profile), data)

    def postprocess(self, ctx: Context, outputs: Mapping[str, Any]) -> Mapping[str, Any]:
        chart: SegmentProfileChart = outputs["chart"]
        existing_indices = {segment.index for segment in chart.profile.segments}
        requested_indices = self._resolve_selected_segments(ctx, chart)
        if missing_indices := sorted(requested_indices - existing_indices):
            ctx.warn(tr("There is no segment {numbers} to select.", numbers=", ".join(map(str, missing_indices[:10]))))
        selected_indices = tuple(sorted(existing_indices & requested_indices))
        segmented = profile.SegmentedTable.from_table(chart.table, self.cluster_column)
        name = segmented.column.name
        row_masks = store.derived(
            lambda block: np.isin(block.cells[name], selected_indices),
            segmented.table.blocks,
            progress_callback=ctx.tick,
        )
        return {"chart": replace(chart, selected=selected_indices), "selected": chart.table.keep(row_masks, ctx.tick)}

    def _resolve_selected_segments(self, ctx: Context, chart: SegmentProfileChart) -> set[int]:
        """Return the current indices of the selected segments, using `anchors` to follow any renumbering."""
        column = chart.profile.column
        anchors = [
            predicate
            for predicate in get_or_create_segment_predicates(column, self.segments, self.anchors)
            if predicate in self.anchors
        ]
        predicates, unmatched_warnings = remap_predicate_segment_codes(anchors, chart.table)
        old_indices = {index for predicate in anchors for index in predicate.numbers}
        new_indices = {
            index
            for predicate in predicates
            if isinstance(predicate, LabelPredicate)
            for index in predicate.resolve_codes(column, unmatched_warnings)
        }
        ctx.warnings += unmatched_warnings
        if rematched_names := [column.labels[index] for index in sorted(new_indices) if new_indices != old_indices]:
            ctx.note(
                tr(
                    "The clusters have changed. The selection now refers to {names}.",
                    names=format_name_list(rematched_names),
                )
            )
        return set(self.segments) - old_indices | new_indices

    def get_caption(self) -> str:
        return tr("{count} selected", count=len(self.segments)) if self.segments else ""
