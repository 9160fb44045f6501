"""The `train` command: compare learners by cross-validation, and save the best model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from flowtool import engine
from flowtool.cli.loader_options import OPTIONS_BY_PARAMETER
from flowtool.cli.node_runner import NodeRunnerWithProgress, validate_outputs_and_open_runner
from flowtool.cli.setting_formatters import ParameterAsOptionFormatter
from flowtool.data import Role, Table
from flowtool.engine import Context, Node, Result
from flowtool.errors import FlowtoolError
from flowtool.evaluation.supervised import ModelScores, SupervisedEvaluation
from flowtool.language import tr
from flowtool.model.supervised.model import SupervisedModel
from flowtool.report.predictions import format_evaluation
from flowtool.utils.formatting import format_did_you_mean, quote_value
from flowtool.utils.setting_names import set_setting_formatter

# Their time grows about linearly with the rows. The simplest come first, and win a tie.
_CLASSIFIERS = "logistic-regression", "naive-bayes", "decision-tree", "random-forest", "gradient-boosting"
_REGRESSORS = "linear-regression", "random-forest", "gradient-boosting"
_DEFAULT_FOLD_COUNT = 10
_OPTIONS = {"class_column": "--class", "folds": "--folds", "seed": "--seed", "include_rows": "--include-rows"}


def train_on_file(
    path: Path,
    class_name: str,
    *,
    learner_types: Sequence[str],
    overrides: Mapping[str, str],
    ignored: Sequence[str],
    fold_count: int | None,
    seed: int,
    output_paths: Mapping[str, Path],
    include_rows: bool,
    as_json: bool,
    options: Mapping[str, Any],
) -> None:
    set_setting_formatter(ParameterAsOptionFormatter(_OPTIONS | OPTIONS_BY_PARAMETER))
    learners = _create_learners(learner_types, overrides) if learner_types else []
    with validate_outputs_and_open_runner([path], output_paths) as runner:
        table = runner.load(path, options)
        for name, role in *((name, Role.IGNORED) for name in ignored), (class_name, Role.CLASS):
            table = table.with_column_metadata(replace(table.schema[name], role=role))
        params = {"class_column": table.schema[class_name].name}
        if not learners:
            baseline = engine.node("zero-r", **params, **{k: v for k, v in overrides.items() if k == "task"})
            is_classification = baseline.execute(Context(runner.progress), {"data": table}).model.class_count > 0
            params["task"] = "classification" if is_classification else "regression"
            learners = _create_learners(_CLASSIFIERS if is_classification else _REGRESSORS, overrides)
        learners = [learner.with_params(params) for learner in learners]
        models = _fit_learners(runner, learners, table, skips_failures=not learner_types)
        fold_count = fold_count or max(2, min(_DEFAULT_FOLD_COUNT, len(table)))
        result = runner.run(engine.node("cross-validate", folds=fold_count, seed=seed), data=table, model=models)
        best_model = models[result.scores.best_index]
        savers: dict[str, tuple[dict[str, object], dict[str, object]]] = {
            "save-data": ({}, {"data": result.data}),
            "save-report": ({}, {"data": table, "model": best_model, "scores": result.scores}),
            "save-model": ({"include_rows": include_rows}, {"model": best_model}),
        }
        for saver, output_path in output_paths.items():
            saver_params, inputs = savers[saver]
            runner.run(engine.node(saver, path=output_path, **saver_params), **inputs)
    if as_json:
        print(json.dumps(_build_json_summary(result.scores, models), ensure_ascii=False))
    else:
        print(format_evaluation(result.scores, [result.scores.models[result.scores.best_index]]))


def _create_learners(learner_types: Sequence[str], overrides: Mapping[str, str]) -> list[Node]:
    """Create the learners, each with those of `overrides` that are its parameters."""
    available = {
        name: node_class
        for name, node_class in engine.get_node_types().items()
        if "data" in node_class.inputs and any(p.value_type is SupervisedModel for p in node_class.outputs.values())
    }
    for name in learner_types:
        if name not in available:
            hint = format_did_you_mean(name, available) or " " + tr("It has: {names}.", names=", ".join(available))
            raise FlowtoolError(tr("{option} has no choice {name}.", option="--learner", name=quote_value(name)) + hint)
    node_classes = [available[name] for name in dict.fromkeys(learner_types)]
    for name in overrides:
        if name != "weka_options" and not any(name in node_class.parameters for node_class in node_classes):
            node_classes[0].get_parameter(name)  # raises the error
    return [
        node_class.create(
            {
                name: text if name == "weka_options" else node_class.parameters[name].parse(text)
                for name, text in overrides.items()
                if name == "weka_options" or name in node_class.parameters
            }
        )
        for node_class in node_classes
    ]


def _fit_learners(
    runner: NodeRunnerWithProgress, learners: Sequence[Node], table: Table, skips_failures: bool
) -> list[SupervisedModel]:
    """Fit each learner on all rows, and print each distinct message once."""
    results, errors = [], {}
    for learner in learners:
        try:
            result = learner.execute(Context(runner.progress), {"data": table})
            results.append(Result({"model": result.model}, result.notes, result.warnings))
        except FlowtoolError as error:
            if not skips_failures or (not results and learner is learners[-1]):
                raise
            errors[learner.info.title] = error
    notes = dict.fromkeys(note for result in results for note in result.notes)
    warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
    skipped = (tr("{model} was skipped. {reason}", model=tr(title), reason=error) for title, error in errors.items())
    runner.progress.finish(Result(notes=tuple(notes), warnings=(*warnings, *skipped)))
    return [result.model for result in results]


def _build_json_summary(evaluation: SupervisedEvaluation, models: Sequence[SupervisedModel]) -> dict[str, object]:
    def summarize(learner_type: str, scores: ModelScores) -> dict[str, object]:
        names = ("accuracy", "kappa", "confusion") if scores.class_count else ("correlation",)
        metrics = {name: getattr(scores, name) for name in (*names, "mae", "rmse")}
        return {"learner": learner_type, **({"auc": scores.mean_auc} if scores.class_count else {}), **metrics}

    learner_types = [model.estimator_spec.type for model in models if model.estimator_spec]
    return {
        "class": evaluation.class_column.name,
        "labels": list(evaluation.class_column.labels),
        "rows": len(evaluation.baseline.labeled.targets),
        "folds": evaluation.fold_count,
        "best": learner_types[evaluation.best_index],
        "models": list(map(summarize, learner_types, evaluation.models, strict=True)),
        "baseline": summarize("zero-r", evaluation.baseline),
    }
