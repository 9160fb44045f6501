"""Combine a model's steps with the formulas and column edits that the user applied to the new rows."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from flowtool import prep
from flowtool.data import Column, TransformStep
from flowtool.model.pipeline import Pipeline, get_required_inputs

type _UserStep = prep.FormulaStep | prep.EditColumnsStep


class MergedSteps(NamedTuple):
    repair_steps: tuple[TransformStep, ...]
    """The user's steps that make the raw rows match the training data."""
    pipeline: Pipeline
    """The model, with the user's other steps inserted, and without the formulas that the user has redefined."""
    user_steps: dict[int, _UserStep]
    """By index in `pipeline.steps`, the user's step that repeats that step or is that step."""


def merge_user_steps(model: Pipeline, table_steps: Sequence[TransformStep]) -> MergedSteps:
    """Merge the formulas and edits among `table_steps` into `model`. Other filters give way to the model's own.

    A step that repeats one of the model's runs once, as fitted. Any other runs as early as its columns allow. A
    formula for a column that the model derives replaces the model's formula.
    """
    input_names = {column.name for column in get_required_inputs(model)}
    inputs = {column.name: column for column in model.inputs}
    repeats: dict[int, _UserStep] = {}
    redefined_indices: set[int] = set()
    insertions = defaultdict[int, list[_UserStep]](list)
    positions: dict[str, int] = {}  # by column, the count of the model's steps that precede its next use
    for step in table_steps:
        if not isinstance(step, prep.FormulaStep | prep.EditColumnsStep):
            continue
        unmatched = [(i, s) for i, s in enumerate(model.steps) if i not in repeats and i not in redefined_indices]
        if (index := next((i for i, s in unmatched if _is_repeat(step, s, input_names)), None)) is not None:
            repeats[index] = step
            positions |= dict.fromkeys(get_affected_names(step), index + 1)
            continue
        if repeats and isinstance(step, prep.EditColumnsStep):
            step = _keep_renames_to(step, input_names)
        position = max((positions.get(name, 0) for name in get_affected_names(step)), default=0)
        positions |= dict.fromkeys(get_affected_names(step), position)
        insertions[position].append(step)
        if isinstance(step, prep.FormulaStep):
            index = next((i for i, s in unmatched if i >= position and _is_definition(s, step.name)), None)
            if index is not None and step.name not in input_names:
                redefined_indices.add(index)
                inputs[step.name] = Column(step.name, step.type, step.labels)
            if position:
                inputs = {name: Column(name, input_type) for name, input_type in step.inputs.items()} | inputs
    pairs: list[tuple[TransformStep, _UserStep | None]] = []
    for index, model_step in enumerate(model.steps):
        pairs += [(model_step, repeats.get(index))] * (index not in redefined_indices)
        pairs += [(step, step) for step in insertions[index + 1]]
    if (steps := tuple(step for step, _ in pairs)) != model.steps:
        model = replace(model, steps=steps, inputs=tuple(inputs.values()))
    return MergedSteps(
        prep.prune_steps(insertions[0], [column.name for column in get_required_inputs(model)]),
        model,
        {index: user_step for index, (_, user_step) in enumerate(pairs) if user_step},
    )


def get_affected_names(step: _UserStep) -> set[str]:
    """Return the names of the columns that `step` reads or writes."""
    if isinstance(step, prep.FormulaStep):
        return {step.name, *step.inputs}
    return {*step.edits, *(edit.name for edit in step.edits.values() if edit.name)}


def _is_definition(step: TransformStep, name: str) -> bool:
    """Return whether `step` computes the column `name` from other columns."""
    return isinstance(step, prep.FormulaStep) and step.name == name and name not in step.inputs


def _is_repeat(step: _UserStep, model_step: TransformStep, input_names: Collection[str]) -> bool:
    """Return whether the steps have the same settings, whatever their fitted state."""
    if isinstance(step, prep.FormulaStep):
        return (
            isinstance(model_step, prep.FormulaStep)
            and step.name == model_step.name
            and step.expression.split() == model_step.expression.split()
        )
    if not isinstance(model_step, prep.EditColumnsStep) or step.edits.keys() != model_step.edits.keys():
        return False
    return all(
        edit.name == (model_edit := model_step.edits[name]).name
        and (
            (edit.type, edit.merge) == (model_edit.type, model_edit.merge)
            or (name not in input_names and not model_edit.type)  # a model file has only the rename of an unused column
        )
        for name, edit in step.edits.items()
    )


def _keep_renames_to(step: prep.EditColumnsStep, names: Collection[str]) -> prep.EditColumnsStep:
    """Return `step` without the renames that would hide a column from the model."""
    edits = {name: edit if edit.name in names else replace(edit, name="") for name, edit in step.edits.items()}
    return replace(step, edits=edits)
