"""Combine the tables and scores of the iterations of a For Each."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from flowtool import prep
from flowtool.data import Column, ColumnType, Role, Table, truncate_text
from flowtool.data.redaction import mask_labels
from flowtool.engine import get_output_presentation
from flowtool.model.clustering.label_columns import get_cluster_column_model
from flowtool.report import TextOutput
from flowtool.utils.formatting import format_compact_number, format_text_table
from flowtool.utils.parallel import ProgressCallback

Scores = dict[tuple[str, str], float | None]
"""The scores of one iteration, by the id of the node and the name of the score."""

_MAX_TEXT_COLUMNS = 8


def extract_scores(outputs: Mapping[str, Any]) -> Scores:
    """Return the scores of `outputs`, whose keys are `node_id.port`."""
    scores: Scores = {}
    for key, output in outputs.items():
        if get_scores := get_output_presentation(type(output)).get_scores:
            scores |= {(key.rpartition(".")[0], name): score for name, score in get_scores(output).items()}
    return scores


def stack_tables(
    tables: Mapping[str, Table],
    column_name: str,
    is_new_column: bool,
    inputs: Collection[object],
    tick: ProgressCallback,
) -> Table:
    """Return the rows of `tables`, with the key of each row's table in `column_name`.

    Unless `is_new_column`, a column of that name is taken to hold the keys already. `inputs` are the node's.
    """
    input_columns = [column for value in inputs if isinstance(value, Table) for column in value.schema]
    shared_model_ids = {*map(id, inputs), *(id(get_cluster_column_model(column)) for column in input_columns)}
    qualified_tables = [_qualify_cluster_labels(table, label, shared_model_ids) for label, table in tables.items()]
    stacked = prep.concatenate_tables(qualified_tables, tick)
    if not is_new_column and stacked.schema.has_column(column_name):
        return stacked
    (name,) = prep.make_unique_names([column_name], stacked.schema.names)
    codes = np.repeat(np.arange(len(tables), dtype=np.int32), [len(table) for table in tables.values()])
    column = Column(name, ColumnType.NOMINAL, tuple(tables), Role.IGNORED)
    return stacked.with_column(column, stacked.split_array_by_block(codes))


def _qualify_cluster_labels(table: Table, label: str, shared_model_ids: Collection[int]) -> Table:
    """Prefix `label` to the clusters that this iteration fitted, since cluster0 is another group in each."""
    for column in table.schema:
        if (model := get_cluster_column_model(column)) is not None and id(model) not in shared_model_ids:
            labels = tuple(f"{label}: {name}" for name in column.labels)
            table = table.with_column_metadata(replace(column.to_base_column(), labels=labels))
    return table


def build_summary_table(column_name: str, scores_by_label: Mapping[str, Scores]) -> Table:
    """Return one row for each iteration. A score that several nodes give is prefixed with the node's id."""
    keys = list(dict.fromkeys(key for scores in scores_by_label.values() for key in scores))
    name_counts = Counter(name for _, name in keys)
    names = [f"{node_id} {name}" if node_id and name_counts[name] > 1 else name for node_id, name in keys]
    columns = [
        Column(column_name, ColumnType.NOMINAL, tuple(scores_by_label)),
        *(Column(name, ColumnType.NUMERIC) for name in prep.make_unique_names(names, [column_name])),
    ]
    values = [np.array([scores.get(key) for scores in scores_by_label.values()], np.float64) for key in keys]
    return Table.from_columns(columns, [np.arange(len(scores_by_label), dtype=np.int32), *values], name="summary")


def format_summary(summary: Table, private_labels: Sequence[str]) -> TextOutput:
    """Return `summary` as text. A few values are shown side by side, and many one below the other."""
    label_column, *score_columns = summary.schema

    def format_table(labels: Sequence[str]) -> str:
        rows = [[truncate_text(text) for text in (label_column.name, *labels)]]
        for column in score_columns:
            cells = ("-" if math.isnan(score) else format_compact_number(score) for score in summary.cells(column.name))
            rows.append([truncate_text(column.name, 60), *cells])
        return "\n".join(format_text_table(rows if len(labels) <= _MAX_TEXT_COLUMNS else list(zip(*rows, strict=True))))

    return TextOutput(
        format_table(label_column.labels),
        format_redacted=lambda show_ids: format_table(mask_labels(label_column.labels, private_labels)),
    )
