"""The entries of a model file that all kinds share, and the registry of preprocessing steps."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from flowtool import prep
from flowtool.data import Column, ColumnType, Role, Schema, TransformStep
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model.histograms import Histogram
from flowtool.model.pipeline import EstimatorSpec, Pipeline, get_required_aggregations, get_required_inputs
from flowtool.model.serialization.json_encoder import format_json, to_json_value
from flowtool.model.serialization.migrations import migrate_version_1
from flowtool.model.serialization.tagged_types import deserialize_tagged, make_registration_decorator, serialize_tagged
from flowtool.parsing.options import DayOrder, DecimalSeparator, ParseDefaults, Percentages
from flowtool.prep.aggregation import Aggregation
from flowtool.prep.join import JoinType
from flowtool.prep.pivot import PivotOperation
from flowtool.prep.rfm import RfmOperation
from flowtool.prep.row_filters import RowFilter
from flowtool.utils.document_format import Document, DocumentFormat, DocumentHeader
from flowtool.utils.files import write_atomically
from flowtool.utils.json_validation import StrictSchema
from flowtool.utils.parallel import map_parallel, split_range

MODEL_FORMAT = DocumentFormat("flowtool-model", version=2, migrations={1: migrate_version_1})
MAX_FILE_BYTES = 500_000_000
_CHARACTERS_PER_CHUNK = 1_000_000
DEFAULT_KIND = "clustering"
"""The kind of a file without a `kind` key."""

STEP_CLASSES: dict[str, type[TransformStep]] = {
    "remove": prep.DropColumnsStep,
    "edit": prep.EditColumnsStep,
    "fill": prep.ImputeStep,
    "rescale": prep.RescaleStep,
    "cap": prep.CapStep,
    "bins": prep.DiscretizeStep,
    "numbers-to-labels": prep.NumericToNominalStep,
    "indicators": prep.OneHotStep,
    "projection": prep.PcaStep,
    "formula": prep.FormulaStep,
    "mask": prep.MaskStep,
    "restore": prep.RestoreOriginalValuesStep,
}

FloatWithInfNan = Annotated[float, Field(allow_inf_nan=True)]


def register_step[T: TransformStep](tag: str) -> Callable[[type[T]], type[T]]:
    """Return a class decorator that lets a step be saved in a model file, with `tag` as its name there.

    The step is a frozen dataclass that implements `TransformStep`, with fields that pydantic can validate from
    JSON. A field's key is its alias, or else its name; `step` and `plugin` are reserved:

        @register_step("clip")
        @dataclass(frozen=True)
        class ClipStep:
            upper_limit: Annotated[float, Field(alias="limit")]

    A step that computes a column from other columns also implements `prep.ColumnDerivingStep`.
    """
    return make_registration_decorator(STEP_CLASSES, tag)


class ColumnSchema(StrictSchema):
    name: str
    type: ColumnType
    labels: tuple[str, ...] = ()


class _InputColumnSchema(ColumnSchema):
    role: Role = Role.FEATURE


class _ParseDefaultsSchema(StrictSchema):
    decimal: DecimalSeparator = "auto"
    day_order: DayOrder = "auto"
    percentages: Percentages = "auto"
    times_in_utc: bool = False


class _AggregationSchema(StrictSchema):
    inputs: tuple[_InputColumnSchema, ...]
    parse_defaults: _ParseDefaultsSchema = Field(alias="habits")
    steps: list[Document]
    row_filters: tuple[RowFilter, ...]
    operation: RfmOperation | PivotOperation
    join_type: JoinType = Field(alias="join")
    new_names: dict[str, str] = Field(alias="rename")

    def build_aggregation(self) -> Aggregation:
        return Aggregation(
            tuple(Column(column.name, column.type, role=column.role) for column in self.inputs),
            ParseDefaults(**dict(self.parse_defaults)),
            _deserialize_steps(self.steps),
            self.row_filters,
            self.operation,
            self.join_type,
            self.new_names,
        )


def _serialize_aggregation(aggregation: Aggregation) -> Document:
    return {
        "inputs": [{"name": column.name, "type": column.type, "role": column.role} for column in aggregation.inputs],
        "habits": _serialize_parse_defaults(aggregation.parse_defaults),
        "steps": [serialize_tagged("step", STEP_CLASSES, step) for step in aggregation.steps],
        "row_filters": aggregation.row_filters,
        "operation": aggregation.operation,
        "join": aggregation.join_type,
        "rename": aggregation.new_names,
    }


def _deserialize_steps(entries: Sequence[Document]) -> tuple[TransformStep, ...]:
    return tuple(deserialize_tagged(f"steps[{i}]", "step", STEP_CLASSES, entry) for i, entry in enumerate(entries))


class TrainingSchema(StrictSchema):
    relation: str
    estimator_spec: EstimatorSpec | None = Field(alias="recipe")


class ModelFileSchema(DocumentHeader):
    """The keys of every model file. The schema of a kind inherits them and adds its own."""

    kind: str = DEFAULT_KIND
    plugin: str = ""
    inputs: tuple[_InputColumnSchema, ...]
    ranges: dict[str, tuple[FloatWithInfNan, FloatWithInfNan]]
    histograms: dict[str, Histogram] = Field(default_factory=dict)
    prediction_histogram: Histogram | None = None
    group_keys: tuple[str, ...] = ()
    aggregations: tuple[_AggregationSchema, ...] = ()
    parse_defaults: _ParseDefaultsSchema = Field(alias="habits")
    steps: list[Document]
    columns: Sequence[ColumnSchema]
    training: TrainingSchema
    private_labels: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    def build_pipeline_fields(self) -> dict[str, Any]:
        """Return the fields that a model inherits, as keyword arguments for its constructor."""
        return {
            "relation": self.training.relation,
            "inputs": tuple(Column(column.name, column.type, column.labels, column.role) for column in self.inputs),
            "parse_defaults": ParseDefaults(**dict(self.parse_defaults)),
            "steps": _deserialize_steps(self.steps),
            "feature_columns": tuple(
                Schema(Column(column.name, column.type, column.labels) for column in self.columns)
            ),
            "ranges": self.ranges,
            "private_labels": self.private_labels,
            "histograms": self.histograms,
            "prediction_histogram": self.prediction_histogram,
            "group_keys": self.group_keys,
            "aggregations": tuple(entry.build_aggregation() for entry in self.aggregations),
            "estimator_spec": self.training.estimator_spec,
        }


def serialize_pipeline(model: Pipeline) -> Document:
    """Return the entries of `ModelFileSchema`. Unused inputs are omitted, since their labels may be ids or people."""
    inputs = get_required_inputs(model)
    optional_entries = {
        "histograms": model.histograms,
        "prediction_histogram": model.prediction_histogram,
        "group_keys": model.group_keys,
        "aggregations": list(map(_serialize_aggregation, get_required_aggregations(model))),
    }
    # A formula that derives a feature from an id, such as an e-mail's domain, needs none of the id's values.
    id_names = {column.name for column in inputs if column.role == Role.ID} - set(model.columns)
    inputs = [replace(column, labels=()) if column.name in id_names else column for column in inputs]
    return {
        "inputs": [_serialize_column(column) | {"role": column.role} for column in inputs],
        "ranges": {c.name: model.ranges[c.name] for c in inputs if c.name in model.ranges and c.name not in id_names},
        **{key: value for key, value in optional_entries.items() if value},
        "habits": _serialize_parse_defaults(model.parse_defaults),
        "steps": [
            serialize_tagged("step", STEP_CLASSES, step) for step in prep.prune_steps(model.steps, model.columns)
        ],
        "columns": [_serialize_column(column) for column in model.feature_columns],
        "training": {"relation": model.relation, "recipe": model.estimator_spec},
        **({"private_labels": model.private_labels} if model.private_labels else {}),
    }


def _serialize_parse_defaults(parse_defaults: ParseDefaults) -> Document:
    habits = _ParseDefaultsSchema(**asdict(parse_defaults))
    return habits.model_dump(include={"decimal", "day_order"}) | habits.model_dump(exclude_defaults=True)


def _serialize_column(column: Column) -> Document:
    return {"name": column.name, "type": column.type, "labels": column.labels}


def write_model_file(entries: Document, path: Path) -> None:
    document = MODEL_FORMAT.header | entries
    if document["kind"] == DEFAULT_KIND:
        del document["kind"]
    text = format_json(to_json_value(document))
    chunks = map_parallel(
        lambda chunk: text[chunk].encode(errors="backslashreplace"), split_range(len(text), _CHARACTERS_PER_CHUNK)
    )
    if sum(map(len, chunks)) >= MAX_FILE_BYTES:
        max_megabytes = MAX_FILE_BYTES // 10**6
        raise FlowtoolError(
            tr("The model's file would be over {size} MB. Fit it on a sample of the rows.", size=max_megabytes)
        )
    with write_atomically(path) as file:
        file.writelines([*chunks, b"\n"])
