"""The `cluster`, `apply` and `convert` commands for data files."""

import json
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from flowtool import engine, exchange, model
from flowtool.cli.loader_options import OPTIONS_BY_PARAMETER
from flowtool.cli.node_runner import validate_outputs_and_open_runner
from flowtool.cli.setting_formatters import ParameterAsOptionFormatter
from flowtool.data import Role
from flowtool.model import FEATURE_TYPES, SELECTABLE_FEATURE_TYPES, ClusteringModel
from flowtool.utils.setting_names import set_setting_formatter
lazy from flowtool.cluster.kmeans.search_compilation import start_search_compilation
lazy from flowtool.io import detect_format
lazy from flowtool.jit.decorators import call_on_first_compilation

_KMEANS_OPTIONS = {
    "k": "-k",
    "k_min": "--k-min",
    "k_max": "--k-max",
    "scale": "--scale",
    "column_weights": "--weight",
    "seed": "--seed",
}
_APPLY_OPTIONS = {"distances": "--distances", "as_of": "--as-of", "allow_mismatch": "--allow-mismatch"}


def convert_file(path: Path, output_path: Path, options: Mapping[str, Any]) -> None:
    set_setting_formatter(ParameterAsOptionFormatter(OPTIONS_BY_PARAMETER))
    with validate_outputs_and_open_runner([path], {"save-data": output_path}) as runner:
        runner.run(engine.node("save-data", path=output_path), data=runner.load(path, options))


def convert_model_to_sql(path: Path, output_path: Path, **settings: Any) -> None:
    set_setting_formatter(ParameterAsOptionFormatter({name: "--" + name.replace("_", "-") for name in settings}))
    with validate_outputs_and_open_runner([path], {"save-model": output_path}):
        exchange.write_sql(model.load_model(path), output_path, **settings)


def cluster_file(
    path: Path,
    params: Mapping[str, Any],
    overrides: Mapping[str, str],
    ignored: Sequence[str],
    class_name: str | None,
    output_paths: Mapping[str, Path],
    as_json: bool,
    options: Mapping[str, Any],
) -> None:
    kmeans_class = engine.get_node_type("kmeans")
    set_options = {name: f"--set {name}=" for name in kmeans_class.parameters}  # not translated
    set_setting_formatter(ParameterAsOptionFormatter(set_options | _KMEANS_OPTIONS | OPTIONS_BY_PARAMETER))
    parsed_overrides = {name: kmeans_class.get_parameter(name).parse(text) for name, text in overrides.items()}
    kmeans = kmeans_class.create({**params, **parsed_overrides})
    if "column_weights" in overrides:  # `--weight` adds to the mapping of `--set`
        kmeans = kmeans.with_params({"column_weights": dict(kmeans)["column_weights"] | params["column_weights"]})
    is_weka_result = dict(kmeans)["method"] == "classic"
    with (
        validate_outputs_and_open_runner([path], output_paths) as runner,
        nullcontext() if is_weka_result else call_on_first_compilation(start_search_compilation),
    ):
        table = runner.load(path, options)
        if class_name is not None:
            table = table.with_column_metadata(replace(table.schema[class_name], role=Role.CLASS))
        if ignored:
            ignored_names = {table.schema[name].name for name in ignored}
            names = dict(kmeans)["columns"]
            features = table.schema.pick(names, FEATURE_TYPES if names is None else SELECTABLE_FEATURE_TYPES)
            kmeans = kmeans.with_params({"columns": [c.name for c in features if c.name not in ignored_names]})
        result = runner.run(kmeans, data=table)
        scores = {} if class_name is None else runner.run(engine.node("evaluate"), data=result.data).outputs
        inputs = {"save-model": {"model": result.model}, "save-report": {"data": result.data, **scores}}
        for saver, output_path in output_paths.items():
            runner.run(engine.node(saver, path=output_path), **inputs.get(saver, {"data": result.data}))
    # Weka's result is printed as Weka prints it, for comparison with a tutorial.
    printed_model = result.model if is_weka_result else result.model.redact()
    if as_json:
        print(json.dumps(_build_model_json_summary(printed_model), ensure_ascii=False))
    else:
        printed_scores = (output if is_weka_result else output.redact(show_ids=False) for output in scores.values())
        print(printed_model.format_report(), *printed_scores, sep="\n\n\n")


def apply_model_to_file(
    model_path: Path, path: Path, output_path: Path, params: Mapping[str, Any], options: dict[str, Any]
) -> None:
    set_setting_formatter(ParameterAsOptionFormatter(OPTIONS_BY_PARAMETER | _APPLY_OPTIONS))
    with validate_outputs_and_open_runner([path, model_path], {"save-data": output_path}) as runner:
        loaded_model = model.load_model(model_path)
        table = runner.print_messages_and_get_table(
            model.read_table_for_model(loaded_model, path, detect_format(path), options, runner.progress)
        )
        result = runner.run(engine.node("apply-model", **params), model=loaded_model, data=table)
        runner.run(engine.node("save-data", path=output_path), data=result.data)
    print(loaded_model.format_prediction_summary(result.data), result.chart.text(), sep="\n\n")


def _build_model_json_summary(model: ClusteringModel) -> dict[str, object]:
    return {
        "sse": model.sse,
        "iterations": model.iterations,
        "sizes": model.sizes,
        "columns": model.columns,
        "centroids": [model.encoder.format_values(centroid) for centroid in model.centroid_values],
    }
