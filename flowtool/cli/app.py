"""The commands and their options. Their implementations are imported lazily."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from flowtool import cli, store, ui
from flowtool.cli.connection_commands import connections_app
from flowtool.cli.loader_options import Encoding, add_loader_options, parse_column_assignments
from flowtool.examples import copy_examples
from flowtool.language import tr
from flowtool.utils.setting_names import set_setting_formatter

app = typer.Typer(
    help="Wire a flow, load customer data, and see who is in which cluster. Without a command, the window opens.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.add_typer(connections_app, name="connections")

Memory = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="Work in blocks on data too large for this budget, such as 500MB. [default: a quarter of the memory]",
    ),
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help='Work on the Dask cluster at this address, or on a new one with "local".'),
]


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(cli.format_version())
        raise typer.Exit


@app.callback()
def _reset_setting_formatter_on_close(
    context: typer.Context,
    _: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    context.call_on_close(lambda: set_setting_formatter(None))


@app.command("open")
def open_window(file: Annotated[Path | None, Argument(help="A flow or a data file.")] = None) -> None:
    """Open the window. The word "open" can be left out."""
    raise typer.Exit(ui.launch_gui(file))


@app.command()
def run(
    flow: Annotated[Path, Argument(help="A flow file, or Weka's .kf.")],
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NODE.PARAM=VALUE", help="Change a setting for this run.")
    ] = None,
    variables: Annotated[
        list[str] | None, Option("--var", metavar="NAME=VALUE", help="Change a flow variable for this run.")
    ] = None,
    charts: Annotated[Path | None, Option(metavar="DIR", help="Save each chart there as NODE.png.")] = None,
    encoding: Encoding = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Let savers replace files outside the flow's directory.")
    ] = False,
    memory: Memory = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a flow without the window: print its text results and run its savers."""
    overrides = []
    for setting in settings or []:
        target, equals, value = setting.partition("=")
        node_id, dot, name = target.strip().rpartition(".")
        if not (equals and dot):
            raise typer.BadParameter(
                tr("write {setting!r} as NODE.PARAM=VALUE, such as kmeans.k=5.", setting=setting), param_hint="--set"
            )
        overrides.append((node_id, name, value))
    store.configure(memory=memory, scheduler=scheduler)
    variable_values = _parse_overrides(variables, "--var", "NAME=VALUE")
    raise typer.Exit(cli.run_flow(flow, overrides, charts, encoding, overwrite, variable_values))


def _parse_overrides(settings: list[str] | None, option: str = "--set", syntax: str = "PARAM=VALUE") -> dict[str, str]:
    overrides = {}
    for setting in settings or []:
        name, equals, value = setting.partition("=")
        if not equals:
            raise typer.BadParameter(tr("write {text!r} as {syntax}.", text=setting, syntax=syntax), param_hint=option)
        overrides[name.strip()] = value
    return overrides


def _validate_cluster_count(text: str) -> str:
    if text != "auto" and not (text.isdecimal() and text.strip("0")):
        raise typer.BadParameter(tr("give a whole number from 1 up, or auto."))
    return text


@app.command()
@add_loader_options
def cluster(
    data: Annotated[Path, Argument(help="A data file, or a directory or pattern of files with the same columns.")],
    k: Annotated[
        str, Option("-k", metavar="K", callback=_validate_cluster_count, help="The number of clusters, or auto.")
    ],
    k_min: Annotated[int, Option(min=1, help="The minimum K that auto tries.")] = 2,
    k_max: Annotated[int, Option(min=2, help="The maximum K that auto tries.")] = 10,
    ignore: Annotated[
        list[str] | None, Option(metavar="COL", help="Keep this column without clustering on it.")
    ] = None,
    class_column: Annotated[
        str | None, Option("--class", metavar="COL", help="Known groups, to compare the clusters with.")
    ] = None,
    scale: Annotated[
        str,
        Option(
            metavar="auto|range|standard|none",
            help="How columns are scaled: auto is the balanced distance, and range is Weka's.",
        ),
    ] = "auto",
    weights: Annotated[
        list[str] | None,
        Option("--weight", metavar="COL=FACTOR", help="Multiply this column's squared difference by FACTOR."),
    ] = None,
    weka: Annotated[bool, Option("--weka", help="Give Weka's result instead of searching for the best.")] = False,
    seed: Annotated[int, Option(help="The random seed.")] = 10,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="PARAM=VALUE", help='Set another parameter that "flowtool nodes kmeans" lists.'),
    ] = None,
    out: Annotated[Path | None, Option("-o", "--out", metavar="OUT", help="Save the rows with their cluster.")] = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Save the model, for apply.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Save a report: .html, .xlsx or .pdf.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the metrics as JSON instead of a report.")] = False,
    memory: Memory = None,
    scheduler: Scheduler = None,
    *,
    loader_options: dict[str, Any],
) -> None:
    """Cluster a data file with K-Means."""
    overrides = _parse_overrides(settings)
    store.configure(memory=memory, scheduler=scheduler)
    params: dict[str, object] = {"k": k, "k_min": k_min, "k_max": k_max, "scale": scale, "seed": seed}
    params["method"] = "classic" if weka else "best"
    params["column_weights"] = parse_column_assignments(weights or [], "--weight", "COL=FACTOR")
    files = {"save-data": out, "save-model": model, "save-report": report}
    output_paths = {saver: path for saver, path in files.items() if path}
    cli.cluster_file(data, params, overrides, ignore or [], class_column, output_paths, as_json, loader_options)


@app.command()
@add_loader_options
def train(
    data: Annotated[Path, Argument(help="A data file, or a directory or pattern of files with the same columns.")],
    class_column: Annotated[str, Option("--class", metavar="COL", help="The column to predict.")],
    learners: Annotated[
        list[str] | None,
        Option("--learner", metavar="TYPE", help="Try this learner instead of the usual ones. Can be repeated."),
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COL", help="Do not predict from this column.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="PARAM=VALUE", help="Set a parameter of the learners that have it.")
    ] = None,
    folds: Annotated[int | None, Option(min=2, help="The number of folds. [default: 10]")] = None,
    seed: Annotated[int, Option(help="The random seed.")] = 1,
    out: Annotated[
        Path | None, Option("-o", "--out", metavar="OUT", help="Save the rows with their out-of-fold predictions.")
    ] = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Save the best model, for apply.")] = None,
    include_rows: Annotated[
        bool, Option("--include-rows", help="Allow saving a model that holds its training rows.")
    ] = False,
    report: Annotated[Path | None, Option(metavar="FILE", help="Save a report: .html, .xlsx or .pdf.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the metrics as JSON instead of a report.")] = False,
    *,
    loader_options: dict[str, Any],
) -> None:
    """Compare learners on a data file by cross-validation, and save the best."""
    files = {"save-model": model, "save-data": out, "save-report": report}
    cli.train_on_file(
        data,
        class_column,
        learner_types=learners or [],
        overrides=_parse_overrides(settings),
        ignored=ignore or [],
        fold_count=folds,
        seed=seed,
        output_paths={saver: path for saver, path in files.items() if path},
        include_rows=include_rows,
        as_json=as_json,
        options=loader_options,
    )


@app.command()
@add_loader_options
def apply(
    model: Annotated[Path, Argument(help="A saved model.")],
    data: Annotated[Path, Argument(help="A file of new rows, as raw as the training file was.")],
    out: Annotated[Path, Option("-o", "--out", metavar="OUT", help="Save the rows with their segment.")],
    distances: Annotated[bool, Option("--distances", help="Add each row's distance and margin.")] = False,
    as_of: Annotated[
        str, Option("--as-of", metavar="DATE", help="The date for formulas with today() or a column's latest date.")
    ] = "",
    allow_mismatch: Annotated[
        bool, Option("--allow-mismatch", help="Score rows even if a column is nearly empty or in another unit.")
    ] = False,
    memory: Memory = None,
    scheduler: Scheduler = None,
    *,
    loader_options: dict[str, Any],
) -> None:
    """Give new rows their segment with a saved model."""
    store.configure(memory=memory, scheduler=scheduler)
    params = {"distances": distances, "as_of": as_of, "allow_mismatch": allow_mismatch}
    cli.apply_model_to_file(model, data, out, params, loader_options)


@app.command()
@add_loader_options
def convert(
    source: Annotated[Path, Argument(metavar="IN", help="A data file, a flow, a model, or Weka's .kf.")],
    out: Annotated[Path, Argument(metavar="OUT", help="Its extension decides the format.")],
    dialect: Annotated[str, Option(help="For .sql: sqlite, postgres, mysql, tsql, bigquery or duckdb.")] = "sqlite",
    table: Annotated[str, Option(help="For .sql: the table to score.")] = "",
    column: Annotated[str, Option(help="For .sql: a name instead of cluster or prediction.")] = "",
    as_of: Annotated[str, Option(help="For .sql: a fixed date for today() and max(date) in formulas.")] = "",
    connection: Annotated[str, Option(help="For .sql: the database from which to read the table's columns.")] = "",
    memory: Memory = None,
    scheduler: Scheduler = None,
    *,
    loader_options: dict[str, Any],
) -> None:
    """Convert data between ARFF, CSV, Excel and Parquet; Weka's .kf to a flow; a flow to .py; or a model to .sql."""
    if out.suffix.lower() == ".sql":
        cli.convert_model_to_sql(
            source, out, dialect=dialect, table=table, column=column, as_of=as_of, connection=connection
        )
        return
    if source.suffix.lower() in (".json", ".kf", ".kfml"):
        cli.convert_flow(source, out, loader_options.get("encoding"))
        return
    store.configure(memory=memory, scheduler=scheduler)
    cli.convert_file(source, out, loader_options)


@app.command()
def nodes(type: Annotated[str | None, Argument(help="A node type, to see its ports and parameters.")] = None) -> None:
    """List the node types."""
    print(cli.describe_nodes(type))


@app.command()
def examples(directory: Annotated[Path, Argument(metavar="[DIR]")] = Path("flowtool-examples")) -> None:
    """Copy the example flows and their data into a directory."""
    print(*copy_examples(directory), sep="\n")


@app.command("compile")
def compile_kernels() -> None:
    """Compile the fast routines now, so that no node waits for them on its first run."""
    cli.compile_kernels()


def list_commands(command: Any) -> list[Any]:
    """Return `command` and its subcommands at all levels."""
    return [command, *(item for child in getattr(command, "commands", {}).values() for item in list_commands(child))]


def build_translated_command_group() -> Any:
    """Return the command group, with its help translated."""
    group: Any = typer.main.get_command(app)
    for command in list_commands(group):
        for item in command, *command.params:
            item.help = item.help and tr(item.help)
    return group
