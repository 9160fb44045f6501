"""Carry the steps of both inputs through a join, so that a model replays them on a join of the raw tables."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from flowtool import data
from flowtool.data import Column, ColumnType, ColumnValues, Role, Table, TransformStep
from flowtool.errors import FlowtoolError
from flowtool.expression.tokenizer import quote_column_name
from flowtool.prep.drop import DropColumnsStep
from flowtool.prep.edit_columns import ColumnEdit, EditColumnsStep
from flowtool.prep.formula import FormulaStep
from flowtool.prep.lineage import attach_lineage, find_source_columns, prune_steps, replay_steps, undo_steps
from flowtool.prep.mask import MaskStep
from flowtool.prep.original_value_restoration import RestoreOriginalValuesStep, find_scaled_columns
from flowtool.prep.unique_names import make_unique_names
from flowtool.utils.parallel import ProgressCallback


@dataclass
class JoinSide:
    table: Table
    rows: NDArray[np.intp]
    """For each row of the join, its index in `table`, or -1."""
    output_names: Mapping[str, str]
    """The name in the join of each column of `table` that the join keeps."""
    current_names: dict[str, str] = field(default_factory=dict)
    """For each column as the side's own steps name it, its name among the columns of both sides."""


def name_right_columns(names: Sequence[str], left: Table) -> list[str]:
    """Return the names that the right table's columns get in a join with `left`."""
    return make_unique_names((f"{n}_right" if left.schema.has_column(n) else n for n in names), left.schema.names)


def attach_join_lineage(
    joined: Table, left: JoinSide, right: JoinSide, key_names: Collection[str], progress_callback: ProgressCallback
) -> Table:
    """Return `joined` with the join of the raw rows as its source, and with steps that lead from there to it."""
    raw_left, raw_right = _undo_side_steps(left), _undo_side_steps(right)
    if not (left.table.steps or right.table.steps):
        return joined
    right_keys = set(right.table.schema.names) - right.output_names.keys()
    left_steps, right_steps = left.table.steps, right.table.steps
    if not find_source_columns(right_steps, right.output_names) & (
        raw_keys := find_source_columns(right_steps, right_keys)
    ):
        right_steps = prune_steps(right_steps, right.output_names)
        raw_right = raw_right.apply(DropColumnsStep(tuple(raw_keys)))
    left.current_names = {name: name for name in raw_left.schema.names}
    right_names = raw_right.schema.names
    right.current_names = dict(zip(right_names, name_right_columns(right_names, raw_left), strict=True))

    columns, column_values = list[Column](), list[ColumnValues]()
    for side, raw_table in (left, raw_left), (right, raw_right):
        for column in raw_table.schema:
            progress_callback()
            values, output_name = raw_table.cells(column.name), side.output_names.get(column.name)
            is_unchanged = output_name and values is side.table.cells(column.name)
            is_shared_key = side is left and column.name in key_names and (side.rows < 0).any()
            if output_name and (is_unchanged or (is_shared_key and column == side.table.schema[column.name])):
                column, values = replace(joined.schema[output_name], name=column.name), joined.cells(output_name)
            else:
                values = data.take_or_missing(values, side.rows)
            columns.append(replace(column, name=side.current_names[column.name]))
            column_values.append(values)
    source = Table.from_columns(columns, column_values, joined.weights, joined.name)

    builder = _StepBuilder(left, right)
    sides = (left, raw_left, left_steps), (right, raw_right, right_steps)
    masks = [builder.mark_unmatched_rows(*side, key_names) for side in sides]
    # A restoration affects all columns, so each side runs up to its last one before the other side scales any.
    splits = [
        max((i for i, step in enumerate(steps, 1) if isinstance(step, RestoreOriginalValuesStep)), default=0)
        for steps in (left_steps, right_steps)
    ]
    for (side, raw_table, steps), split in zip(sides, splits, strict=True):
        builder.add_side_steps(side, raw_table, steps, slice(split))
    for (side, raw_table, steps), split in zip(sides, splits, strict=True):
        builder.add_side_steps(side, raw_table, steps, slice(split, None))
    builder.finish([mask for mask in masks if mask])
    source = replace(source, group_keys=joined.group_keys, aggregations=joined.aggregations)
    return attach_lineage(joined, source, builder.steps, progress_callback)


def _undo_side_steps(side: JoinSide) -> Table:
    """Return the raw rows of `side`. If its steps cannot be replayed, remove them, so that its rows count as raw."""
    if side.table.source is not None:
        with suppress(FlowtoolError):  # a step reads a column that no step added, such as `cluster`
            return undo_steps(side.table, len(side.table.steps))
    side.table = undo_steps(side.table, 0)
    return side.table


class _StepBuilder:
    """Concatenates the steps of both sides, with renames wherever they use the same column name."""

    def __init__(self, left: JoinSide, right: JoinSide) -> None:
        self._sides = left, right
        self._reserved_names = {
            name for side in self._sides for name in (*side.current_names.values(), *side.output_names.values())
        }
        self.steps: list[TransformStep] = []

    def mark_unmatched_rows(
        self, side: JoinSide, raw_table: Table, steps: Sequence[TransformStep], key_names: Collection[str]
    ) -> MaskStep | None:
        """Return a mask for the columns that `steps` would fill in unmatched rows, after adding its condition."""
        if not steps or not (side.rows < 0).any():
            return None
        missing_values = [data.make_missing_values(column.type, 1) for column in raw_table.schema]
        probe = replay_steps(Table.from_columns(raw_table.schema, missing_values), steps)
        filled_names = [
            name
            for name in side.output_names
            if name not in key_names and probe.schema.has_column(name) and not data.get_missing_mask(probe.cells(name))
        ]
        if not filled_names:
            return None
        # A raw row is unmatched if a column that the side always has is missing. The model then requires that
        # column, so prefer one that it requires anyway, and never an id.
        source_names = find_source_columns(steps, filled_names)
        features = [c for c in raw_table.schema if c.role == Role.FEATURE and c.name not in key_names]
        features.sort(key=lambda column: (column.name not in source_names, column.type != ColumnType.NUMERIC))
        complete = next((c for c in features if not data.get_missing_mask(raw_table.cells(c.name)).any()), None)
        inputs = {side.current_names[c.name]: c.type for c in ([complete] if complete else features)}
        if not inputs:
            return None
        condition = self._reserve_name("unmatched in join")  # not translated
        expression = " and ".join(f"missing({quote_column_name(name)})" for name in inputs)
        self.steps.append(FormulaStep(condition, expression, inputs, {}, ColumnType.NUMERIC))
        return MaskStep(condition, tuple(side.output_names[name] for name in filled_names))

    def add_side_steps(self, side: JoinSide, raw_table: Table, steps: Sequence[TransformStep], part: slice) -> None:
        if not steps[part]:
            return
        no_rows = replace(raw_table.slice_rows(range(0)), steps=(), source=None)
        schemas = [table.schema for table in accumulate(steps, Table.apply, initial=no_rows)]
        used_names = {name for schema in schemas for name in schema.names}
        self._reserved_names |= used_names
        (other,) = (candidate for candidate in self._sides if candidate is not side)
        other_names = {  # not translated
            name: self._reserve_name(f"{name} (other table)") if current in used_names else current
            for name, current in other.current_names.items()
        }
        self._add_renames([(side, {name: name for name in side.current_names}), (other, other_names)])
        self.steps += [_limit_to_columns(step, used_names) for step in steps[part]]
        side.current_names = {name: name for name in schemas[part.stop or -1].names}

    def finish(self, masks: Sequence[MaskStep]) -> None:
        """Give the columns their names in the join, apply `masks`, and drop the remaining columns."""
        unused_names = [n for s in self._sides for own, n in s.current_names.items() if own not in s.output_names]
        self.steps += [DropColumnsStep(tuple(unused_names))] * bool(unused_names)
        self._add_renames([(side, side.output_names) for side in self._sides])
        self.steps += [*masks, DropColumnsStep(tuple(mask.condition for mask in masks))] if masks else []

    def _add_renames(self, new_names_by_side: Sequence[tuple[JoinSide, Mapping[str, str]]]) -> None:
        edits, scaled_names = {}, []
        for side, new_names in new_names_by_side:
            side_scaled_names = find_scaled_columns(side.table)
            for name, current in side.current_names.items():
                if (new_name := new_names.get(name, current)) != current:
                    edits[current] = ColumnEdit(new_name)
                    side.current_names[name] = new_name
                    scaled_names += [new_name] * (name in side_scaled_names)
        self.steps += [EditColumnsStep(edits, tuple(scaled_names))] * bool(edits)

    def _reserve_name(self, name: str) -> str:
        (name,) = make_unique_names([name], list(self._reserved_names))
        self._reserved_names.add(name)
        return name


def _limit_to_columns(step: TransformStep, names: Collection[str]) -> TransformStep:
    """Return `step` without its edits and removals of other columns than `names`, which may be the other side's."""
    if isinstance(step, EditColumnsStep) and not all(name in names for name in step.edits):
        return replace(step, edits={name: edit for name, edit in step.edits.items() if name in names})
    if isinstance(step, DropColumnsStep) and not all(name in names for name in step.names):
        return DropColumnsStep(tuple(name for name in step.names if name in names))
    return step
