"""Match the customers of two scored tables by id, and count their moves between segments."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from flowtool import prep
from flowtool.data import Column, ColumnType, Role, Table, factorize_rows, get_missing_mask, normalize_nfc
from flowtool.data.redaction import mask_labels, select_rare_labels
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import format_count, format_name_list, quote_value
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import LabelArray
lazy from flowtool.model.clustering.label_columns import factorize_column, get_cluster_column_model

MAX_SEGMENT_COUNT = 50
BEFORE, AFTER, MOVE = "before", "after", "move"


@dataclass(frozen=True, eq=False)
class Migration:
    customers: Table
    """One row for each id: the id, `BEFORE`, `AFTER` and `MOVE`, then the other columns of the later table."""
    segments: tuple[str, ...]
    counts: NDArray[np.int64]
    """By earlier and later segment. The last row is for new customers, and the last column for lost ones."""

    @property
    def before_names(self) -> tuple[str, ...]:
        return *self.segments, self.customers.schema[BEFORE].labels[-1]

    @property
    def after_names(self) -> tuple[str, ...]:
        return *self.segments, self.customers.schema[AFTER].labels[-1]

    @property
    def fractions(self) -> NDArray[np.float64]:
        """Each count as a fraction of its earlier segment."""
        return np.asarray(self.counts / np.maximum(1, self.counts.sum(axis=1, keepdims=True)))

    def to_table(self) -> Table:
        """Return one row for each move that occurs, in the order of the labels of `MOVE`."""
        rows, columns = np.nonzero(self.counts)
        return Table.from_columns(
            [
                Column(BEFORE, ColumnType.NOMINAL, self.before_names),
                Column(AFTER, ColumnType.NOMINAL, self.after_names),
                Column("count", ColumnType.NUMERIC),
                Column("percent", ColumnType.NUMERIC),
            ],
            [
                rows.astype(np.int32),
                columns.astype(np.int32),
                self.counts[rows, columns].astype(np.float64),
                100 * self.fractions[rows, columns],
            ],
            name="migration",
        )

    def mask_rare_segments(self) -> Self:
        sizes = np.maximum(self.counts.sum(axis=0), self.counts.sum(axis=1))[:-1]
        return replace(self, segments=mask_labels(self.segments, select_rare_labels(self.segments, sizes.tolist())))

    def format_summary(self) -> str:
        stayed_count = int(np.trace(self.counts))
        return tr(
            "Customers who stayed in their segment: {stayed:,}. Moved: {moved:,}. New: {new:,}. Lost: {lost:,}.",
            stayed=stayed_count,
            moved=int(self.counts[:-1, :-1].sum()) - stayed_count,
            new=int(self.counts[-1].sum()),
            lost=int(self.counts[:, -1].sum()),
        )


@dataclass(frozen=True)
class ScoredTable:
    table: Table
    id_column: Column
    segment_column: Column


def compute_migration(
    before: ScoredTable, after: ScoredTable, progress_callback: ProgressCallback
) -> tuple[Migration, list[str]]:
    """Return the migration from `before` to `after`, and the warnings."""
    (before_codes, before_labels), (after_codes, after_labels) = map(_factorize_segments, (before, after))
    is_same_fit = _compare_fits(before.segment_column, after.segment_column)
    if is_same_fit:  # a segment may have been renamed since
        before_labels[: len(before.segment_column.labels)] = after.segment_column.labels
    segments = tuple(dict.fromkeys(map(normalize_nfc, (*after_labels, *before_labels))))
    warnings = []
    only_before, only_after = sorted({*before_labels} - {*after_labels}), sorted({*after_labels} - {*before_labels})
    advice = tr("Score both tables with one model, using Apply Model.")
    if is_same_fit is False:
        message = tr("The two tables' segments come from different fits, so equal names need not be the same segment.")
        warnings.append(f"{message} {advice}")
    elif is_same_fit is None and only_before and only_after:
        message = tr(
            "The segments may come from different fits: {names} occur in only one table.",
            names=format_name_list([*only_before, *only_after]),
        )
        warnings.append(f"{message} {advice}")

    later = _select_customer_rows(after, AFTER, prep.remap_codes(after_codes, after_labels, segments, -1))
    earlier = _select_customer_rows(before, BEFORE, prep.remap_codes(before_codes, before_labels, segments, -1))
    if missing_count := len(before.table) + len(after.table) - len(earlier) - len(later):
        warnings.append(tr("Left out: {rows} without a customer.", rows=format_count(missing_count, "row")))
    joined = prep.join_tables(later, earlier, [(later.schema[0], earlier.schema[0])], "outer", progress_callback)
    match_count = len(joined.table) - joined.left_unmatched_count - joined.right_unmatched_count
    if match_count > min(len(later) - joined.left_unmatched_count, len(earlier) - joined.right_unmatched_count):
        raise _create_duplicate_id_error(after.id_column)  # two spellings of one id
    if not match_count:
        warnings.append(tr("No row has a match. Check that the keys are spelled the same in both tables."))
    return _count_moves(joined.table, later.schema[0].name, segments), warnings


def _select_customer_rows(scored: ScoredTable, name: str, segment_indices: LabelArray) -> Table:
    """Return the rows that have an id: the id, `segment_indices` as `name` and, for `AFTER`, the other columns."""
    table = scored.table
    others = [c for c in table.schema if name == AFTER and c not in (scored.id_column, scored.segment_column)]
    columns = [replace(scored.id_column, role=Role.ID), *others]
    names = prep.make_unique_names((column.name for column in columns), [BEFORE, AFTER, MOVE])
    rows = Table.from_columns(
        [*(replace(c, name=new) for c, new in zip(columns, names, strict=True)), Column(name, ColumnType.NUMERIC)],
        [*(table.cells(column.name) for column in columns), segment_indices.astype(np.float64)],
    )
    rows = rows.keep(~get_missing_mask(rows.cells(names[0])))
    if len(factorize_rows([rows.cells(names[0])]).first_rows) < len(rows):
        raise _create_duplicate_id_error(scored.id_column)
    return rows


def _create_duplicate_id_error(column: Column) -> FlowtoolError:
    message = tr(
        "Some values of {column} occur in several rows of one table. Each table needs one row for each customer.",
        column=quote_value(column.name),
    )
    return FlowtoolError(message)


def _factorize_segments(scored: ScoredTable) -> tuple[LabelArray, list[str]]:
    """Return the codes and the labels, with a further label if a segment is missing."""
    codes, labels = factorize_column(scored.table, scored.segment_column)
    if len(labels) > MAX_SEGMENT_COUNT:
        message = tr(
            "Column {column} has {labels}, and the limit is {maximum}. Choose the column that holds the segments.",
            column=quote_value(scored.segment_column.name),
            labels=format_count(len(labels), "label"),
            maximum=MAX_SEGMENT_COUNT,
        )
        raise FlowtoolError(message)
    return np.where(codes < 0, len(labels), codes), [*labels, *[tr("(no segment)")] * bool((codes < 0).any())]


def _compare_fits(before: Column, after: Column) -> bool | None:
    """Return whether one fit labeled both columns, or None if a column has no model, as when it is read from a file."""
    first, second = get_cluster_column_model(before), get_cluster_column_model(after)
    if first is None or second is None:
        return None
    return (
        len(before.labels) == len(after.labels)
        and first.centroid_matrix.shape == second.centroid_matrix.shape
        and np.allclose(first.centroid_matrix, second.centroid_matrix, rtol=1e-9, atol=1e-12, equal_nan=True)
    )


def _count_moves(joined: Table, id_name: str, segments: tuple[str, ...]) -> Migration:
    """`joined` has segment indices in `BEFORE` and `AFTER`, which are missing where the customer is absent."""
    size = len(segments) + 1
    before, after = (np.nan_to_num(joined.cells(name), nan=size - 1).astype(np.int32) for name in (BEFORE, AFTER))
    counts = np.bincount(before * size + after, minlength=size * size)
    new_name, lost_name = prep.make_unique_names([tr("(new)"), tr("(lost)")], segments)
    before_names, after_names = (*segments, new_name), (*segments, lost_name)
    moves = (f"{before_names[cell // size]} → {after_names[cell % size]}" for cell in np.flatnonzero(counts))
    others = [column for column in joined.schema if column.name not in (id_name, BEFORE, AFTER)]
    customers = Table.from_columns(
        [
            joined.schema[id_name],
            Column(BEFORE, ColumnType.NOMINAL, before_names),
            Column(AFTER, ColumnType.NOMINAL, after_names),
            Column(MOVE, ColumnType.NOMINAL, tuple(prep.make_unique_names(moves, ()))),
            *others,
        ],
        [
            joined.cells(id_name),
            before,
            after,
            (np.cumsum(counts > 0, dtype=np.int32) - 1)[before * size + after],
            *(joined.cells(column.name) for column in others),
        ],
    )
    return Migration(customers, segments, counts.reshape(size, size))
