"""Predicates that store a row selection as a node parameter.

Each predicate names its columns and uses their units, so its meaning does not depend on the chart's axes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

from pydantic import Field
lazy import numpy as np
lazy from numpy.typing import NDArray

from flowtool import store
from flowtool.charts.coordinates import AXIS_TYPES, apply_nominal_jitter, resolve_column, to_coordinates
from flowtool.charts.pca_projection import Projection, get_cached_pca_projection
from flowtool.charts.selection.itemset_predicate import ItemsetPredicate
from flowtool.charts.selection.tree_path import TreePathPredicate
from flowtool.data import NOISE_LABEL, Block, Column, ColumnType, Table, normalize_nfc
from flowtool.engine import StructuredParameter
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import format_name_list, quote_value
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, IndexArray, Mask
lazy from flowtool.charts.selection.row_hashes import compute_combined_digest, compute_row_digests
lazy from flowtool.model import ClusterColumn

MAX_LASSO_VERTICES = 2000
_MAX_ROW_DIGESTS = 32

_RowNumber = Annotated[int, Field(ge=1, lt=2**62)]
_RowDigest = tuple[_RowNumber, str]
_LabelCode = Annotated[int, Field(ge=0, lt=2**31)]


class _MatchContext(NamedTuple):
    """The state shared by the predicates of one selection while they are evaluated."""

    warnings: list[str]
    progress_callback: ProgressCallback
    projection: Projection | None = None
    """The projection to use instead of fitting one, when the table is only a subset of the rows."""


class LabelPredicate(StructuredParameter):
    """A predicate for the rows whose value in `column` is one of `labels`."""

    column: Annotated[str, Field(alias="column")]
    labels: Annotated[tuple[str, ...], Field(alias="labels")]
    numbers: Annotated[tuple[_LabelCode, ...], Field(alias="numbers")] = ()
    """The codes of `labels`, which identify a segment after it has been renamed."""
    clustering_digest: Annotated[str, Field(alias="fit")] = ""
    """The digest of the clustering that the segments belong to."""
    signatures: Annotated[tuple[dict[str, float], ...], Field(alias="marks")] = ()
    """For each segment, the signature that identifies it in another clustering. See `rematching`."""

    @classmethod
    def from_codes(cls, column: Column, codes: Sequence[int]) -> Self:
        return cls(column=column.name, labels=tuple(column.labels[code] for code in codes), numbers=tuple(codes))

    def resolve_codes(self, column: Column, warnings: list[str]) -> list[int]:
        """Return the current codes of `labels` in `column`. Append to `warnings` if any label no longer exists."""
        stored_codes = dict.fromkeys(self.labels, -1) | dict(zip(self.labels, self.numbers, strict=False))
        return list(_resolve_label_codes(column, stored_codes, warnings).values())

    def match_rows(self, table: Table, context: _MatchContext) -> Mask:
        column = resolve_column(table, self.column, ColumnType.NOMINAL)
        is_selected = np.zeros(len(column.labels) + 1, bool)
        is_selected[self.resolve_codes(column, context.warnings)] = True
        return np.asarray(is_selected[table.cells(column.name)])


class RangePredicate(StructuredParameter):
    """A predicate for the rows with `low <= value < high` in `column`."""

    column: Annotated[str, Field(alias="column")]
    low: Annotated[float, Field(alias="low")]
    high: Annotated[float, Field(alias="high")]

    def match_rows(self, table: Table, context: _MatchContext) -> Mask:
        coordinates = to_coordinates(table, resolve_column(table, self.column, ColumnType.NUMERIC, ColumnType.DATE))
        return (self.low <= coordinates) & (coordinates < self.high)


class RowNumberPredicate(StructuredParameter):
    """A predicate for inclusive ranges of row numbers, counted from 1 in the table as it was loaded."""

    runs: Annotated[tuple[tuple[_RowNumber, _RowNumber], ...], Field(alias="runs")]
    row_digests: Annotated[tuple[_RowDigest, ...], Field(alias="witnesses", max_length=_MAX_ROW_DIGESTS)] = ()
    """A few row numbers with a digest of each row's values, to detect that the numbers now refer to other rows."""
    digest: Annotated[str, Field(alias="digest")] = ""
    """The digest of all selected rows. If a filter has dropped some of them, only `row_digests` can be verified."""

    @classmethod
    def from_row_ids(cls, row_ids: NDArray[np.int64]) -> Self:
        """Create a predicate without digests from `row_ids`, which must be sorted in ascending order."""
        first_ids, last_ids = row_ids[np.diff(row_ids, prepend=-2) > 1], row_ids[np.diff(row_ids, append=2**62) > 1]
        # Pydantic validation is one long call that holds the GIL and blocks the GUI thread. A Python loop does not.
        pairs = zip((first_ids + 1).tolist(), (last_ids + 1).tolist(), strict=True)
        return cls.model_construct(runs=tuple((first, last) for first, last in pairs))

    @classmethod
    def from_table_rows(cls, table: Table, row_ids: NDArray[np.int64]) -> Self:
        """Like `from_row_ids`, but store digests of the rows, so that other rows with the same numbers never match."""
        rows = _find_one_row_per_id(table, np.isin(table.row_ids, row_ids))
        sampled_rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MAX_ROW_DIGESTS)).round().astype(np.intp)]
        digests = {
            "row_digests": tuple(compute_row_digests(table, sampled_rows).items()),
            "digest": compute_combined_digest(table, rows),
        }
        return cls.from_row_ids(row_ids).model_copy(update=digests)

    def is_valid_for(self, table: Table) -> bool:
        """Return whether the selected rows of `table` match the stored digests. True if there are no `row_digests`."""
        if not (stored_digests := dict(self.row_digests)):
            return True
        rows = _find_one_row_per_id(table, self._compute_row_number_mask(table))
        if self.digest and len(rows) == sum(abs(last - first) + 1 for first, last in self.runs):
            return compute_combined_digest(table, rows) == self.digest
        rows = rows[np.isin(table.row_ids[rows] + 1, list(stored_digests))]
        return len(rows) > 0 and compute_row_digests(table, rows).items() <= stored_digests.items()

    def match_rows(self, table: Table, context: _MatchContext) -> Mask:
        if not self.is_valid_for(table):
            raise FlowtoolError(
                tr("The rows that were selected by number have changed or been removed. Select them again.")
            )
        return self._compute_row_number_mask(table)

    def _compute_row_number_mask(self, table: Table) -> Mask:
        bounds = np.fromiter((bound for run in self.runs for bound in run), np.int64).reshape(-1, 2)
        starts, ends = np.sort([np.minimum(*bounds.T), np.maximum(*bounds.T)])
        row_numbers = table.row_ids + 1
        return np.searchsorted(starts, row_numbers, "right") > np.searchsorted(ends, row_numbers, "left")


class LassoPredicate(StructuredParameter):
    """A predicate for the rows inside the polygon `outline`. Without `x` and `y`, it applies to the projection."""

    x: Annotated[str | None, Field(alias="x")] = None
    y: Annotated[str | None, Field(alias="y")] = None
    outline: Annotated[
        tuple[tuple[float, float], ...], Field(alias="outline", min_length=3, max_length=MAX_LASSO_VERTICES)
    ]
    jitter: Annotated[float, Field(alias="jitter", ge=0, le=1)] = 0
    x_labels: Annotated[dict[str, _LabelCode] | None, Field(alias="x_labels")] = None
    """The codes that the labels under the outline had when it was drawn, so that reordering them has no effect."""
    y_labels: Annotated[dict[str, _LabelCode] | None, Field(alias="y_labels")] = None
    explained_variance_ratio: Annotated[tuple[float, float] | None, Field(alias="kept")] = None
    """The explained variance ratios of the projection, which distinguish it from another projection."""

    @classmethod
    def from_columns(cls, x: Column, y: Column, jitter: float, outline: Sequence[tuple[float, float]]) -> Self:
        def find_covered_labels(column: Column, coordinates: Sequence[float]) -> dict[str, int] | None:
            if column.type != ColumnType.NOMINAL:
                return None
            codes = range(max(0, round(min(coordinates))), min(len(column.labels), round(max(coordinates)) + 1))
            return {column.labels[code]: code for code in codes}

        xs, ys = zip(*outline, strict=True)
        labels = {"x_labels": find_covered_labels(x, xs), "y_labels": find_covered_labels(y, ys)}
        return cls(x=x.name, y=y.name, outline=tuple(outline), jitter=jitter, **labels)  # type: ignore[arg-type]

    def match_rows(self, table: Table, context: _MatchContext) -> Mask:
        warnings, progress_callback, fixed_projection = context
        if self.x is None or self.y is None:
            projection = fixed_projection or get_cached_pca_projection(table, progress_callback)
            x, y = fixed_projection.transform(table, progress_callback) if fixed_projection else projection[:2]
            if self.explained_variance_ratio and not np.allclose(
                self.explained_variance_ratio, projection.explained_variance_ratio, rtol=1e-6
            ):
                warnings.append(tr("The projection has changed since the lasso was drawn, so it may hold other rows."))
        else:
            x = self._compute_jittered_coordinates(table, self.x, self.x_labels, False, warnings)
            y = self._compute_jittered_coordinates(table, self.y, self.y_labels, True, warnings)
        return compute_polygon_mask(np.array(self.outline), x, y, progress_callback)

    def _compute_jittered_coordinates(
        self, table: Table, name: str, stored_codes: dict[str, int] | None, vertical: bool, warnings: list[str]
    ) -> FloatArray:
        """Return the jittered coordinates of column `name`, with labels at their `stored_codes` if those are given."""
        column = resolve_column(table, name, *(AXIS_TYPES if stored_codes is None else [ColumnType.NOMINAL]))
        if stored_codes is None:
            return apply_nominal_jitter(to_coordinates(table, column), table, column, self.jitter, vertical)
        coordinate_by_code = np.full(len(column.labels) + 1, np.nan)
        for label, code in _resolve_label_codes(column, stored_codes, warnings).items():
            coordinate_by_code[code] = stored_codes[label]
        return apply_nominal_jitter(coordinate_by_code[table.cells(column.name)], table, column, self.jitter, vertical)


SelectionPredicate = (
    LassoPredicate | LabelPredicate | RangePredicate | RowNumberPredicate | ItemsetPredicate | TreePathPredicate
)


@dataclass(frozen=True, eq=False)
class Highlight:
    """The rows that a chart highlights, and the predicates that selected them."""

    row_ids: IndexArray
    """Unique, in ascending order."""
    predicates: tuple[SelectionPredicate, ...] = ()

    @classmethod
    def from_mask(cls, table: Table, mask: Mask, predicates: Sequence[SelectionPredicate] = ()) -> Self:
        row_ids = np.sort(table.row_ids[mask])
        return cls(row_ids[np.diff(row_ids, prepend=-1) > 0], tuple(predicates))

    def to_mask(self, table: Table) -> Mask:
        return np.isin(table.row_ids, self.row_ids)


def evaluate_selection(
    table: Table, predicates: Sequence[SelectionPredicate], progress_callback: ProgressCallback = ignore_progress
) -> tuple[Mask, list[str]]:
    """Return the mask of rows that match any of `predicates`, and warnings about those that are out of date."""
    context = _MatchContext([], progress_callback)
    return _compute_predicate_union_mask(table, predicates, context), list(dict.fromkeys(context.warnings))


def select_matching_rows(
    table: Table,
    preview: Table,
    predicates: Sequence[SelectionPredicate],
    progress_callback: ProgressCallback = ignore_progress,
) -> Table:
    """Return all rows of `table` that match `predicates`, which were created on its sample `preview`."""
    projection = None
    column_predicates = [p for p in predicates if not (isinstance(p, LassoPredicate) and None in (p.x, p.y))]
    if len(column_predicates) < len(predicates):
        with suppress(FlowtoolError):  # `evaluate_selection` warns about it
            projection = get_cached_pca_projection(preview, progress_callback)
    if projection is None:
        predicates = column_predicates
    # The `row_digests` are for rows of the sample, so an individual block may not contain any.
    predicates = [
        predicate.model_copy(update={"row_digests": ()}) if isinstance(predicate, RowNumberPredicate) else predicate
        for predicate in predicates
        if not isinstance(predicate, RowNumberPredicate) or predicate.is_valid_for(preview)
    ]
    empty_table = replace(table, blocks=())

    def match_block(block: Block) -> Mask:
        return _compute_predicate_union_mask(
            replace(empty_table, blocks=(block,)), predicates, _MatchContext([], ignore_progress, projection)
        )

    return table.keep(store.derived(match_block, table.blocks, progress_callback=progress_callback), progress_callback)


def _compute_predicate_union_mask(
    table: Table, predicates: Sequence[SelectionPredicate], context: _MatchContext
) -> Mask:
    mask = np.zeros(len(table), bool)
    for predicate in predicates:
        context.progress_callback()
        try:
            mask |= predicate.match_rows(table, context)
        except FlowtoolError as error:
            # A warning rather than an error, because the user needs the chart to make a new selection.
            context.warnings.append(tr("A part of the selection no longer applies. {reason}", reason=error))
    return mask


def _find_one_row_per_id(table: Table, mask: Mask) -> NDArray[np.intp]:
    """Return the indices of the rows in `mask`, one per row id, sorted by id. A sample may repeat a row."""
    rows = np.flatnonzero(mask)
    return rows[np.unique(table.row_ids[rows], return_index=True)[1]]


def _resolve_label_codes(column: Column, stored_codes: dict[str, int], warnings: list[str]) -> dict[str, int]:
    """Map each label in `stored_codes` to its current code in `column`. Warn about and omit the missing ones."""
    current_codes = {normalize_nfc(label): code for code, label in enumerate(column.labels)}
    # A segment may have been renamed, but the noise label never is.
    segment_codes = range(
        len(column.labels) - (NOISE_LABEL in current_codes) if isinstance(column, ClusterColumn) else 0
    )
    resolved = {
        label: current_codes.get(
            normalize_nfc(label), stored_code if stored_code in segment_codes and label != NOISE_LABEL else -1
        )
        for label, stored_code in stored_codes.items()
    }
    if missing_labels := [label for label, code in resolved.items() if code < 0]:
        message = tr(
            "The selection names {labels}, which column {column} does not have.",
            labels=format_name_list(missing_labels),
            column=quote_value(column.name),
        )
        warnings.append(message)
    return {label: code for label, code in resolved.items() if code >= 0}


def compute_polygon_mask(
    outline: FloatArray, x: FloatArray, y: FloatArray, progress_callback: ProgressCallback
) -> Mask:
    """Return the mask of the points inside the polygon `outline`, by the even-odd rule.

    The points are sorted by `y`, so each edge is tested only against the points within its vertical range.
    """
    (left, bottom), (right, top) = outline.min(axis=0), outline.max(axis=0)
    rows = np.flatnonzero((left <= x) & (x <= right) & (bottom <= y) & (y <= top))
    rows = rows[np.argsort(y[rows])]  # the mask does not depend on the order of ties
    sorted_x, sorted_y, is_inside = x[rows], y[rows], np.zeros(len(rows), bool)
    for (x0, y0), (x1, y1) in zip(outline, np.roll(outline, -1, axis=0), strict=True):
        progress_callback()
        edge_slice = slice(*np.searchsorted(sorted_y, sorted((y0, y1))))
        with np.errstate(over="ignore", invalid="ignore"):
            is_inside[edge_slice] ^= sorted_x[edge_slice] < x0 + (sorted_y[edge_slice] - y0) / (y1 - y0) * (x1 - x0)
    mask = np.zeros(len(x), bool)
    mask[rows[is_inside]] = True
    return mask
