"""Cross-validation that refits each model's upstream filters in every fold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from flowtool import prep
from flowtool.data import ColumnType, Table, TransformStep
from flowtool.engine import Context, get_node_type
from flowtool.engine.table_history import TableHistory, TableOperation, get_table_history
from flowtool.errors import Fix, FlowtoolError
from flowtool.evaluation.supervised.metrics import align_probabilities, fit_baseline
from flowtool.evaluation.supervised.model_labels import label_models
from flowtool.evaluation.supervised.prediction_source import PredictionSource, RowPredictor
from flowtool.evaluation.supervised.refitting import (
    FittedOperation,
    apply_operations,
    check_earlier_nodes,
    fit_operations,
    load_population,
    warn_about_fitted_nodes,
)
from flowtool.evaluation.supervised.result_table import build_evaluation
from flowtool.evaluation.supervised.scores import SupervisedEvaluation
from flowtool.evaluation.supervised.targets import Targets, read_class_column, require_common_class
from flowtool.language import mark_translatable, tr
from flowtool.model.supervised.model import SupervisedModel
from flowtool.utils import parallel
from flowtool.utils.formatting import format_count, quote_value
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.setting_names import format_setting
from flowtool.utils.typing import FloatArray
lazy from flowtool.evaluation.supervised.folds import Fold, iter_folds

_MAX_PARALLEL_BYTES = 100_000_000
"""The folds of a larger table are fitted one at a time, since each copies the rows."""
_MAX_RETAINED_TRAINING_ROWS = 200_000
"""Over all folds. The models of later folds are fitted again if an explanation needs them."""


class _Preprocessing(NamedTuple):
    fixed_steps: tuple[TransformStep, ...]
    """The steps that no recorded node fitted. They are applied as they are."""
    operations: tuple[TableOperation, ...]

    def fit(self, rows: Table, progress_callback: ProgressCallback) -> _FittedPreprocessing:
        table = prep.replay_steps(rows, self.fixed_steps, progress_callback)
        return _FittedPreprocessing(self.fixed_steps, *fit_operations(self.operations, table, progress_callback))


class _FittedPreprocessing(NamedTuple):
    fixed_steps: tuple[TransformStep, ...]
    training_table: Table
    operations: tuple[FittedOperation, ...]


def _preprocess(
    fixed_steps: Sequence[TransformStep],
    operations: Sequence[FittedOperation],
    rows: Table,
    progress_callback: ProgressCallback,
) -> Table:
    return apply_operations(operations, prep.replay_steps(rows, fixed_steps, progress_callback), progress_callback)


@dataclass(frozen=True)
class _Candidate:
    """A model to be refitted."""

    name: str
    learner: Any
    preprocessing: _Preprocessing
    predictors: dict[int, RowPredictor] = field(default_factory=dict)
    """The retained models, by fold index."""


@dataclass(frozen=True)
class _FoldFitter:
    rows: Table
    targets: Targets
    fold_count: int
    seed: int | None

    def iter_folds(self) -> Iterator[Fold]:
        class_codes = np.nan_to_num(self.targets.values, nan=-1).astype(np.intp) if self.targets.column.labels else None
        return iter_folds(len(self.rows), class_codes, self.fold_count, self.seed)

    def fit_candidates(
        self, candidates: Sequence[_Candidate], index: int, fold: Fold, progress_callback: ProgressCallback
    ) -> list[RowPredictor]:
        train_rows = self.rows.take(fold.train_rows, progress_callback)
        fitted: list[_FittedPreprocessing] = []
        preprocessings, predictors = [candidate.preprocessing for candidate in candidates], []
        for candidate in candidates:
            with _name_fold_in_errors(candidate.name, index):
                # Models behind the same filters share one fit of them.
                first_index = preprocessings.index(candidate.preprocessing)
                is_fitted = first_index < len(fitted)
                fitted += [
                    fitted[first_index] if is_fitted else candidate.preprocessing.fit(train_rows, progress_callback)
                ]
                predictors.append(self._fit_learner(candidate, fitted[-1], progress_callback))
        return predictors

    def _fit_learner(
        self, candidate: _Candidate, fitted: _FittedPreprocessing, progress_callback: ProgressCallback
    ) -> RowPredictor:
        fixed_steps, table, operations = fitted
        if operations:
            table = self._restore_classes(table)
        ctx = Context(progress_callback)
        if hasattr(candidate.learner, "fit_model"):
            model = candidate.learner.fit_model(ctx, table)
        else:
            model = candidate.learner.execute(ctx, {"data": table}).model
        model, labels = replace(model, training_table=None), self.targets.column.labels

        def predict(rows: Table, progress_callback: ProgressCallback) -> FloatArray:
            prepared = _preprocess(fixed_steps, operations, rows, progress_callback)
            predictions = model.compute_predictions(prepared, progress_callback)
            return align_probabilities(predictions, model.class_column.labels, labels)

        names = set(model.columns)
        for operation in reversed(operations):
            names = prep.find_source_columns(operation.steps, names)
            # A feature that no step explains is a prediction of the upstream model, such as a cluster.
            if (upstream := operation.model) and not names <= {column.name for column in upstream.inputs}:
                names |= set(upstream.columns)
        names = prep.find_source_columns(fixed_steps[len(self.rows.steps) :], names)
        return RowPredictor(predict, tuple(name for name in self.rows.schema.names if name in names))

    def _restore_classes(self, table: Table) -> Table:
        """Give `table` the common classes, since a filter that creates the class would define it anew in each fold."""
        column = table.schema[self.targets.column.name]
        if column.type != ColumnType.NOMINAL:
            return table
        row_ids, block = self.rows.row_ids, table.whole()
        order = np.argsort(row_ids, kind="stable")
        values = self.targets.values[order[np.searchsorted(row_ids, block.row_ids, sorter=order)]]
        block = block.with_cells({**block.cells, column.name: np.nan_to_num(values, nan=-1).astype(np.int32)})
        return replace(table, blocks=(block,)).with_column_metadata(self.targets.column)

    def get_predictor(self, candidate: _Candidate, index: int, progress_callback: ProgressCallback) -> RowPredictor:
        if index in candidate.predictors:
            return candidate.predictors[index]
        fold = next(fold for other, fold in enumerate(self.iter_folds()) if other == index)
        return self.fit_candidates([candidate], index, fold, progress_callback)[0]


@contextmanager
def _name_fold_in_errors(model_name: str, index: int) -> Iterator[None]:
    try:
        yield
    except FlowtoolError as error:
        message = tr("{model}, fold {number}: {problem}", model=model_name, number=index + 1, problem=error)
        raise FlowtoolError(message) from None


def cross_validate(
    ctx: Context,
    models: Sequence[SupervisedModel],
    data: Table | None,
    fold_count: int,
    seed: int | None,
    refits_all: bool = True,
) -> SupervisedEvaluation:
    """Cross-validate `models` on the rows of `data`, or else on the rows that all were trained from.

    With `seed` None, the folds are consecutive rows. Without `refits_all`, the rows are divided as they are, and
    only the nodes between them and each learner are refitted.
    """
    model_class = require_common_class(models)
    check_cancellation = parallel.make_cancellation_only_callback(ctx.tick)
    history = _find_common_history(models) if data is None else get_table_history(data)
    if refits_all:
        rows = load_population(history, check_cancellation)
    else:
        data = fit_operations(history.operations, history.root, check_cancellation)[0] if data is None else data
        rows = _make_source_table(data)
    if len(rows) < fold_count:
        message = tr(
            "{setting} is {count}, but the table has only {rows}.",
            setting=format_setting("folds", mark_translatable("Folds")),
            count=fold_count,
            rows=format_count(len(rows), "row"),
        )
        raise FlowtoolError(message, fixes=[Fix(tr("Change the number of folds"), focus="folds")])
    labels = label_models(models)
    candidates = [_make_candidate(model, label.name, history) for model, label in zip(models, labels, strict=True)]
    if not refits_all:
        candidates = [_skip_operations(c, model, history) for c, model in zip(candidates, models, strict=True)]
        warn_about_fitted_nodes(ctx, history)
    _report_refitted_nodes(ctx, candidates, history if refits_all else TableHistory(rows))
    table, targets = _read_targets(rows, candidates, model_class.name, bool(model_class.labels), check_cancellation)
    fitter = _FoldFitter(rows, targets, fold_count, seed)

    def predict_fold(indexed_fold: tuple[int, Fold]) -> tuple[Fold, list[FloatArray]]:
        index, fold = indexed_fold
        test_rows, fold_predictions = rows.take(fold.test_rows), []
        predictors = fitter.fit_candidates(candidates, index, fold, check_cancellation)
        for candidate, predictor in zip(candidates, predictors, strict=True):
            with _name_fold_in_errors(candidate.name, index):
                fold_predictions.append(predictor.predict(test_rows, check_cancellation))
            if index * len(rows) <= _MAX_RETAINED_TRAINING_ROWS:
                candidate.predictors[index] = predictor
        class_count = len(targets.column.labels)
        baseline = fit_baseline(targets.values[fold.train_rows], targets.weights[fold.train_rows], class_count)
        return fold, [*fold_predictions, baseline]

    predictions = [np.empty((len(rows), len(targets.column.labels) or 1)) for _ in range(len(models) + 1)]
    folds, test_rows = enumerate(fitter.iter_folds()), list[Any]()
    is_parallel = rows.nbytes <= _MAX_PARALLEL_BYTES
    results = parallel.imap_parallel(predict_fold, folds, ctx.tick) if is_parallel else map(predict_fold, folds)
    for fold, fold_predictions in results:
        test_rows.append(fold.test_rows)
        for all_predictions, values in zip(predictions, fold_predictions, strict=True):
            all_predictions[fold.test_rows] = values
        ctx.tick(len(test_rows) / fold_count, tr("Fold {number} of {count}", number=len(test_rows), count=fold_count))
    scores = [
        targets.build_scores(
            *label, values, test_rows, PredictionSource(rows, partial(fitter.get_predictor, candidate))
        )
        for label, values, candidate in zip(labels, predictions, candidates, strict=False)
    ]
    baseline = targets.build_scores(tr("Baseline (ZeroR)"), "", predictions[-1], test_rows)
    return build_evaluation(table, targets.column, scores, baseline, seed is not None and bool(targets.column.labels))


def _find_common_history(models: Sequence[SupervisedModel]) -> TableHistory:
    """Return the history of the last table from which the training tables of all `models` derive."""
    histories = [get_table_history(m.training_table) for m in models if m.training_table is not None]
    if len(histories) < len(models) or any(history.root is not histories[0].root for history in histories):
        raise FlowtoolError(
            tr("The models were not all trained from one table in this flow. Wire the table to evaluate on here too.")
        )
    operation_groups = zip(*(history.operations for history in histories), strict=False)
    common_groups = takewhile(lambda group: group.count(group[0]) == len(group), operation_groups)
    return replace(histories[0], operations=tuple(group[0] for group in common_groups))


def _make_candidate(model: SupervisedModel, name: str, population: TableHistory) -> _Candidate:
    spec, table = model.estimator_spec, model.training_table
    if spec is None or (table is None and model.steps):
        message = tr(
            "{model} cannot be fitted again, because a model file does not record how its filters were fitted. Wire "
            "the learner here, or use Evaluate Predictions.",
            model=name,
        )
        raise FlowtoolError(message)
    preprocessing = _Preprocessing((), ())
    if table is not None:
        history = get_table_history(table)
        operations = [
            operation
            for operation in history.operations
            if not (operation.node.selects_population() and operation in population.operations)
        ]
        preprocessing = _Preprocessing(history.root.steps, tuple(operations))
    return _Candidate(name, get_node_type(spec.type).create(spec.params), preprocessing)


def _make_source_table(table: Table) -> Table:
    """Return the current values of `table` in one block, without steps and with a unique id for each row."""
    return Table.from_columns(list(table.schema), [table.cells(name) for name in table.schema.names], table.weights)


def _skip_operations(candidate: _Candidate, model: SupervisedModel, applied: TableHistory) -> _Candidate:
    """Return `candidate` with only the operations that follow those of `applied`."""
    history = None if model.training_table is None else get_table_history(model.training_table)
    applied_count = len(applied.operations)
    if history is None or history.operations[:applied_count] != applied.operations:
        message = tr("{model} was not trained from the table that is wired here.", model=candidate.name)
        raise FlowtoolError(message, fixes=[Fix(tr("Fit all filters in each fold"), {"refit": True})])
    return replace(candidate, preprocessing=_Preprocessing((), history.operations[applied_count:]))


def _report_refitted_nodes(ctx: Context, candidates: Sequence[_Candidate], history: TableHistory) -> None:
    check_earlier_nodes(ctx, history)
    operations = [operation for candidate in candidates for operation in candidate.preprocessing.operations]
    if titles := list(dict.fromkeys(tr(operation.node.info.title) for operation in operations)):
        ctx.note(tr("Fitted again on the training rows of each fold: {nodes}.", nodes=", ".join(titles)))
    if any(candidate.preprocessing.fixed_steps for candidate in candidates) and not history.earlier_nodes:
        ctx.warn(tr("The table was changed outside a node, so the filters before that are not fitted again."))


def _read_targets(
    rows: Table,
    candidates: Sequence[_Candidate],
    name: str,
    is_classification: bool,
    progress_callback: ProgressCallback,
) -> tuple[Table, Targets]:
    """Return the rows to output, and their classes. Filters may create or change the class, so they run on all rows."""
    results: list[tuple[Table, Targets]] = []
    preprocessings = [candidate.preprocessing for candidate in candidates]
    for index, preprocessing in enumerate(preprocessings):
        if preprocessings.index(preprocessing) == index:
            fixed_steps, _, operations = preprocessing.fit(rows, progress_callback)
            table = _preprocess(fixed_steps, operations, rows, progress_callback)
            restored = prep.restore_original_values(table)
            table = restored if restored.schema.has_column(name, table.schema[name].type) else table
            column = results[0][1].column if results else read_class_column(table, name, is_classification)
            results.append((table, Targets.from_table(table, column)))
    if not all(np.array_equal(targets.values, results[0][1].values, equal_nan=True) for _, targets in results):
        message = tr(
            "The filters give the models different values in the class column {column}. Evaluate them separately.",
            column=quote_value(name),
        )
        raise FlowtoolError(message)
    return results[0]
