"""Prequential evaluation: each row is predicted by a model of the rows before it."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from flowtool import prep
from flowtool.engine import Context, get_node_type
from flowtool.engine.table_history import get_table_history
from flowtool.errors import FlowtoolError
from flowtool.evaluation.supervised.model_labels import label_models
from flowtool.evaluation.supervised.refitting import warn_about_fitted_nodes
from flowtool.evaluation.supervised.result_table import build_evaluation
from flowtool.evaluation.supervised.scores import SupervisedEvaluation
from flowtool.evaluation.supervised.targets import Targets
from flowtool.language import tr
from flowtool.learn.training_set import TrainingSet
from flowtool.model.supervised.encoding import encode_features
from flowtool.model.supervised.model import SupervisedModel
from flowtool.utils import parallel
from flowtool.utils.typing import FloatArray
lazy from flowtool.learn.incremental_naive_bayes import predict_before_updating

_GROWTH_PER_FIT = 1.1
"""The factor by which the training rows grow between two fits, so that all fits cost about ten of the last one."""


def evaluate_prequentially(ctx: Context, model: SupervisedModel, seed: int | None) -> SupervisedEvaluation:
    """Evaluate the learner of `model` on its training rows. With `seed` None they keep their order."""
    table, spec = model.training_table, model.estimator_spec
    learner: Any = spec and get_node_type(spec.type).create(spec.params)
    if table is None or not hasattr(learner, "fit_predictor"):
        raise FlowtoolError(tr("A model file does not hold its training rows. Wire the learner here."))
    warn_about_fitted_nodes(ctx, get_table_history(table))
    order = np.arange(len(table)) if seed is None else np.random.default_rng(seed).permutation(len(table))
    table = table.take(order, ctx.tick)
    restored = prep.restore_original_values(table)
    class_name = model.class_column.name
    output = restored if restored.schema.has_column(class_name, table.schema[class_name].type) else table
    targets = Targets.from_table(output, model.class_column)
    features = encode_features(table, model.feature_columns, ctx.tick)
    rows = TrainingSet(features, targets.values, model.class_count, targets.weights)
    baseline = _predict_running_baseline(rows)
    if learner.updates_incrementally():
        predictions = predict_before_updating(rows, baseline, ctx.tick)
    else:
        predictions = _predict_by_refitting(ctx, learner, rows, baseline)
    all_rows = [np.arange(len(table))]
    evaluation = build_evaluation(
        output,
        targets.column,
        [targets.build_scores(*label_models([model])[0], predictions, all_rows)],
        targets.build_scores(tr("Baseline (ZeroR)"), "", baseline, all_rows),
    )
    return replace(evaluation, is_prequential=True)


def _predict_running_baseline(rows: TrainingSet) -> FloatArray:
    """Return ZeroR's prediction for each row, from the rows before it."""
    weights = np.where(np.isnan(rows.targets), 0, rows.weights)[:, None]
    targets = np.nan_to_num(rows.targets)[:, None]
    terms = weights * (targets == np.arange(rows.class_count) if rows.class_count else targets)
    sums, total_weights = terms.cumsum(axis=0) - terms, weights.cumsum(axis=0) - weights
    if rows.class_count:
        return np.asarray((sums + 1) / (total_weights + rows.class_count))
    return np.asarray(np.divide(sums, total_weights, out=np.zeros_like(sums), where=total_weights > 0))


def _predict_by_refitting(ctx: Context, learner: Any, rows: TrainingSet, baseline: FloatArray) -> FloatArray:
    """Predict the rows in growing batches. Rows before the first fit get the `baseline`."""
    row_count, predictions = len(baseline), baseline.copy()
    usable_rows = np.flatnonzero(~np.isnan(rows.targets) & (rows.weights > 0))
    boundaries = [int(usable_rows[0]) + 1]
    while boundaries[-1] < row_count:
        boundaries.append(min(row_count, max(boundaries[-1] + 1, int(boundaries[-1] * _GROWTH_PER_FIT))))
    check_cancellation = parallel.make_cancellation_only_callback(ctx.tick)
    for start, stop in pairwise(boundaries):
        ctx.tick(start / row_count)
        predictor = learner.fit_predictor(Context(check_cancellation), rows.take_rows(usable_rows[usable_rows < start]))
        predictions[start:stop] = predictor.predict(rows.features.take_rows(slice(start, stop)), check_cancellation)
    ctx.note(tr("The model is fitted again whenever the rows have grown by a tenth, not after each row as in Weka."))
    return predictions
