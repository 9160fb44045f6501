from collections.abc import Mapping
from typing import Any, NamedTuple

from flowtool.data import Column, Role, Table
from flowtool.engine import Columns, Context, Info, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.model.clustering.label_columns import LABEL_COLUMN_TYPES, find_cluster_column
from flowtool.prep.transaction_columns import KEY_TYPES, guess_customer_column
from flowtool.utils.formatting import quote_value
from flowtool.utils.setting_names import format_setting
from nodes.visualizers._base import RowSelectingViewerNode
lazy from flowtool.charts import MigrationChart
lazy from flowtool.evaluation.migration import ScoredTable, compute_migration
lazy from flowtool.model.input_alignment import match_column_name_variants

_AUTOMATIC = mark_translatable("Automatic")
_SEGMENT_NAMES = "segment", "prediction", "phân khúc"  # not translated


class MigrationOutputs(NamedTuple):
    chart: "MigrationChart"
    data: Table
    customers: Table
    selected: Table


class SegmentMigration(RowSelectingViewerNode):
    """Show who moved between segments, who is new and who was lost, by matching two scored tables by id."""

    info = Info(
        "migration", "Migration", "Evaluators", "chart-sankey", ("Sankey", "transition", "from-to", "retention")
    )

    id_column: str | None = param(None, "Customer", names=Columns(KEY_TYPES, _AUTOMATIC, port="after"))
    segment_column: str | None = param(None, "Segment", names=Columns(LABEL_COLUMN_TYPES, _AUTOMATIC, port="after"))

    def run(self, ctx: Context, before: Table, after: Table) -> MigrationOutputs:
        after_id = after.schema[self.id_column] if self.id_column else _guess_id_column(after)
        after_segment = after.schema[self.segment_column] if self.segment_column else _guess_segment_column(after)
        later = ScoredTable(after, self._require(after_id, "id_column"), self._require(after_segment, "segment_column"))
        earlier = ScoredTable(
            before,
            self._require(_find_same_column(before, later.id_column) or _guess_id_column(before), "id_column"),
            self._require(
                _find_same_column(before, later.segment_column) or _guess_segment_column(before), "segment_column"
            ),
        )
        migration, warnings = compute_migration(earlier, later, ctx.tick)
        ctx.warnings += warnings
        ctx.note(tr("Matched by {column}.", column=quote_value(later.id_column.name)))
        ctx.note(migration.format_summary())
        chart = MigrationChart(migration, later.segment_column == find_cluster_column(after))
        return MigrationOutputs(chart, migration.to_table(), migration.customers, migration.customers)

    def postprocess(self, ctx: Context, outputs: Mapping[str, Any]) -> Mapping[str, Any]:
        return {**outputs, **super().postprocess(ctx, outputs)}

    def _require(self, column: Column | None, parameter_name: str) -> Column:
        if column is None:
            setting = format_setting(parameter_name, self.parameters[parameter_name].label)
            message = tr("Both tables need a column for {setting}. Choose it.", setting=setting)
            raise FlowtoolError(message, fixes=[Fix(tr("Choose columns"), focus=parameter_name)])
        return column


def _find_same_column(table: Table, column: Column) -> Column | None:
    name = next(iter(match_column_name_variants(table, [column])), column.name)
    return table.schema[name] if table.schema.has_column(name) else None


def _guess_id_column(table: Table) -> Column | None:
    return guess_customer_column(table.schema) or next((c for c in table.schema if c.role == Role.ID), None)


def _guess_segment_column(table: Table) -> Column | None:
    return find_cluster_column(table) or next((c for c in table.schema if c.name.casefold() in _SEGMENT_NAMES), None)
