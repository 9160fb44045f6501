"""The part of a model that all kinds share: its input schema and fitted preprocessing steps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field

from flowtool import prep
from flowtool.data.redaction import PrivateLabels, find_private_labels
from flowtool.model.histograms import Histogram, fit_histograms, sample_monitored_columns
from flowtool.parsing.options import ParseDefaults, get_parse_defaults
lazy from flowtool.data import Column, ColumnType, Table, TransformStep, compute_numeric_column_stats
lazy from flowtool.prep.aggregation import Aggregation

type _Aggregations = tuple[Aggregation, ...]  # an alias is evaluated lazily


class EstimatorSpec(NamedTuple):
    """The type and parameters of the node that fitted a model, for refitting it on other rows."""

    type: Annotated[str, Field(alias="type")]
    params: Annotated[Mapping[str, Any], Field(alias="params")]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pipeline:
    """What a model records of its training data, in order to preprocess new rows in the same way."""

    relation: str
    """The name of the training table."""
    inputs: tuple[Column, ...]
    """The columns of the training data as loaded, before preprocessing."""
    parse_defaults: ParseDefaults
    steps: tuple[TransformStep, ...]
    feature_columns: tuple[Column, ...]
    """The columns that the model predicts from, as `steps` output them."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The minimum and maximum training value of each numeric input column."""
    histograms: Mapping[str, Histogram] = field(default_factory=dict)
    """The training distribution of the input columns. Older model files have none."""
    prediction_histogram: Histogram | None = None
    """The distribution of the predictions for the training rows."""
    group_keys: tuple[str, ...] = ()
    """The `Table.group_keys` of the training data."""
    aggregations: _Aggregations = ()
    """The `Table.aggregations` of the training data, which turn raw transactions into `inputs`."""
    estimator_spec: EstimatorSpec | None = None
    private_labels: PrivateLabels = field(default_factory=dict)
    """The labels of the model's columns that `Model.redact` hides, by column name."""

    @classmethod
    def from_training_table(cls, table: Table, feature_columns: Sequence[Column], **fields: Any) -> Self:
        """Create an instance with the pipeline of `table`. `fields` are those of the subclass, or overrides."""
        raw_table, input_names = _get_raw_inputs(table, feature_columns)
        if "ranges" not in fields:
            fields["ranges"] = _compute_input_ranges(raw_table, input_names)
        if "histograms" not in fields and (table.source is not None or not table.steps):
            fields["histograms"] = fit_histograms(sample_monitored_columns(raw_table, input_names, table.steps))
        source = table if table.source is None else table.source
        pipeline_fields: dict[str, Any] = {
            "relation": table.name,
            "inputs": tuple(column.to_base_column() for column in source.schema),
            "parse_defaults": _get_parse_defaults(table),
            "steps": table.steps,
            "group_keys": table.group_keys,
            "aggregations": table.aggregations,
            "feature_columns": tuple(feature_columns),
            "private_labels": _find_model_private_labels(table, [*feature_columns, *fields.values()]),
        }
        return cls(**(pipeline_fields | fields))

    @property
    def columns(self) -> list[str]:
        """The names of `feature_columns`."""
        return [column.name for column in self.feature_columns]


def get_required_inputs(model: Pipeline) -> list[Column]:
    """Return the raw input columns from which the model's feature columns are derived."""
    names = prep.find_source_columns(model.steps, model.columns)
    input_by_name = {column.name: column for column in model.inputs}
    # A column that is not in `model.inputs` came from a node that adds no step, such as another clusterer.
    generated_names = sorted(names - input_by_name.keys())
    feature_by_name = {column.name: column for column in model.feature_columns}
    return [
        *(c for c in model.inputs if c.name in names),
        *(feature_by_name.get(n, Column(n, ColumnType.NUMERIC)) for n in generated_names),
    ]


def get_required_aggregations(model: Pipeline) -> tuple[Aggregation, ...]:
    """Return the model's aggregations if any of its features depends on them, without the unused ones at the end."""
    aggregations = list(model.aggregations)
    names = prep.find_source_columns(model.steps, model.columns) if aggregations else set()
    while aggregations and names.isdisjoint(aggregations[-1].output_names):
        aggregations.pop()
    return tuple(aggregations)


def _find_model_private_labels(table: Table, fields: Sequence[object]) -> PrivateLabels:
    """Return the private labels of the columns among `fields`, and of the one-hot encoded ones behind them."""
    names = {column.name for column in fields if isinstance(column, Column)}
    private_labels = find_private_labels(table, [column for column in table.schema if column.name in names])
    return prep.find_private_indicator_labels(table, column_names=names) | private_labels


def _get_parse_defaults(table: Table) -> ParseDefaults:
    return table.aggregations[0].parse_defaults if table.aggregations else get_parse_defaults(table.source_file)


def _get_raw_inputs(table: Table, feature_columns: Sequence[Column]) -> tuple[Table, list[str]]:
    """Return the raw rows of `table`, and the names of their columns that `feature_columns` depend on."""
    names = {column.name for column in feature_columns}
    if (source := table.source) is not None:
        names = prep.find_source_columns(table.steps, names)
        # After a row filter the raw rows must be gathered, so drop the unused columns first.
        unused_names = tuple(c.name for c in source.schema if c.name not in names)
        table = replace(table, source=source.apply(prep.DropColumnsStep(unused_names))).get_untransformed_rows()
    return table, [name for name in table.schema.names if name in names]


def _compute_input_ranges(table: Table, names: Collection[str]) -> dict[str, tuple[float, float]]:
    """Return the minimum and maximum of each numeric column among `names`."""
    names = set(names)
    stats = compute_numeric_column_stats(
        table, [c.name for c in table.schema if c.name in names and c.type == ColumnType.NUMERIC]
    )
    return {
        name: (column_stats.minimum, column_stats.maximum)
        for name, column_stats in stats.items()
        if not column_stats.is_empty
    }
