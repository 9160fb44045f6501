"""Attribute each clustered column's contribution to a distance to the original columns behind it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flowtool import prep
from flowtool.data import Table, TransformStep
from flowtool.utils.typing import FloatArray
lazy from flowtool.prep.pca import PcaInputFeature


class ColumnDistanceContribution(NamedTuple):
    """The amount by which one column brings each row closer to one centroid than to another."""

    name: str
    """The column's display name, which a later step may have changed."""
    amount: FloatArray
    midpoint: FloatArray | None = None
    """The value whose coordinate is halfway between the two centroids, where the contribution is zero."""


def attribute_to_original_columns(
    contributions: Sequence[ColumnDistanceContribution], steps: Sequence[TransformStep], prepared: Table
) -> dict[str, FloatArray]:
    """Propagate `contributions` backward through `steps` to the original columns, preserving their sum."""
    by_name = {contribution.name: contribution for contribution in contributions}
    formula_contributions = []
    for step_index, step in reversed(list(enumerate(steps))):
        match step:
            case prep.RestoreOriginalValuesStep():
                break
            case prep.EditColumnsStep():
                old_names = {edit.name: name for name, edit in step.edits.items() if edit.name}
                by_name = {old_names.get(name, name): contribution for name, contribution in by_name.items()}
            case prep.FormulaStep() if step.name in by_name:
                formula_contributions.append(by_name.pop(step.name))
            case prep.RescaleStep():
                for name in by_name.keys() & step.scalings.keys():
                    (offset, divisor, factor, shift) = step.scalings[name]
                    midpoint = by_name[name].midpoint
                    midpoint = (
                        None if midpoint is None or not factor else (midpoint - shift) / factor * divisor + offset
                    )
                    by_name[name] = by_name[name]._replace(midpoint=midpoint)
            case prep.OneHotStep():
                for name, outputs in step.outputs.items():
                    if amounts := [by_name.pop(output).amount for output in outputs if output in by_name]:
                        by_name[name] = ColumnDistanceContribution(name, np.sum(amounts, axis=0))
            case prep.PcaStep():
                if components := {name: by_name.pop(name) for name in step.loadings if name in by_name}:
                    by_name |= _distribute_component_contributions(
                        step, components, prep.replay_steps(prepared, steps[:step_index])
                    )
    totals: dict[str, FloatArray] = {}
    for contribution in (*by_name.values(), *formula_contributions):
        totals[contribution.name] = totals.get(contribution.name, 0) + contribution.amount
    return totals


def apply_column_renames_to_contributions(
    amounts: dict[str, FloatArray], steps: Sequence[TransformStep]
) -> dict[str, FloatArray]:
    """Return `amounts` keyed by the names that the columns have after `steps`."""
    for step in steps:
        if isinstance(step, prep.EditColumnsStep):
            new_names = {name: edit.name for name, edit in step.edits.items() if edit.name}
            amounts = {new_names.get(name, name): amount for name, amount in amounts.items()}
    return amounts


def _distribute_component_contributions(
    step: prep.PcaStep, components: Mapping[str, ColumnDistanceContribution], step_input: Table
) -> dict[str, ColumnDistanceContribution]:
    """Distribute the contributions of principal `components` over the input columns of `step`.

    A component's contribution is a slope times its score's offset from the midpoint, and that offset is a sum
    over the projection's terms.
    """
    loadings = np.array([step.loadings[name] for name in components])
    terms = np.array([_compute_pca_input_values(term, step_input) for term in step.terms]).T
    scores = terms @ loadings.T
    amounts = np.array([contribution.amount for contribution in components.values()]).T
    component_scores = zip(components.values(), scores.T, strict=True)
    midpoints = np.array(
        [score if contribution.midpoint is None else contribution.midpoint for contribution, score in component_scores]
    ).T
    has_slope = np.abs(scores - midpoints) > 1e-9
    slopes = np.divide(amounts, scores - midpoints, out=np.zeros_like(amounts), where=has_slope)
    # Without a midpoint, as after binning, the amount is split by the squared loadings.
    term_amounts = (slopes @ loadings) * (terms - midpoints @ loadings) + (amounts * ~has_slope) @ loadings**2
    by_column = defaultdict(list)
    for term, amount in zip(step.terms, term_amounts.T, strict=True):
        by_column[term.column].append(amount)
    return {
        name: ColumnDistanceContribution(name, np.sum(column_amounts, axis=0))
        for name, column_amounts in by_column.items()
    }


def _compute_pca_input_values(term: PcaInputFeature, step_input: Table) -> FloatArray:
    values = step_input.cells(term.column)
    if term.label is not None:
        codes = prep.remap_codes(values, step_input.schema[term.column].labels, [term.label], unseen_code=1)
        values = np.where(codes < 0, np.nan, codes == 0)
    return (np.where(np.isnan(values), term.fill, values) - term.mean) / term.divisor
