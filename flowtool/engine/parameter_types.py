"""Structured parameter types, each of which has its own editor."""

from collections.abc import Sequence
from typing import Annotated, Literal, NewType, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from flowtool.data import Column, ColumnType
from flowtool.language import format_number, tr

MAX_GRID_CELLS = 50_000
MAX_GRID_COLUMNS = 200
MAX_GRID_CHARACTERS = 1_000_000

FormulaText = NewType("FormulaText", str)
ConditionText = NewType("ConditionText", str)
QueryText = NewType("QueryText", str)

CoercedText = Annotated[
    str, BeforeValidator(lambda v: "" if v is None else str(v) if isinstance(v, int | float) else v)
]
"""A string that also accepts a number, or None for empty."""
GridRow = tuple[CoercedText, ...]

Operator = Literal[  # not translated
    "=", "!=", "<", "<=", ">", ">=", "in", "not in", "contains", "starts with", "missing", "present"
]
MULTI_VALUE_OPERATORS = "in", "not in"  # not translated
AggregateFunction = Literal["count", "sum", "mean", "median", "min", "max", "first", "last", "distinct", "mode"]


class StructuredParameter(BaseModel):
    """A parameter value with several fields.

    Each field's alias is its key in flow files, in exported scripts and in the dictionaries that callers pass.
    `Node.create` accepts only those keys, so the field names can change.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
    )


class Condition(StructuredParameter):
    column: Annotated[str, Field(alias="column")]
    operator: Annotated[Operator, Field(alias="operator")] = "="
    value: Annotated[CoercedText | tuple[CoercedText, ...], Field(alias="value")] = ""

    @property
    def values(self) -> tuple[str, ...]:
        return self.value if isinstance(self.value, tuple) else (self.value,) if self.value else ()

    @property
    def is_complete(self) -> bool:
        return bool(self.values) or self.operator in ("missing", "present")

    @model_validator(mode="after")
    def _validate_value_count(self) -> Self:
        if len(self.values) > 1 and self.operator not in MULTI_VALUE_OPERATORS:
            raise ValueError(tr('only "in" and "not in" take several values'))
        return self


class Aggregate(StructuredParameter):
    function: Annotated[AggregateFunction, Field(alias="function")] = "count"
    column: Annotated[str | None, Field(alias="column")] = None
    """None with `count` counts the rows."""
    name: Annotated[str, Field(alias="name")] = ""

    @property
    def output_name(self) -> str:
        return self.name.strip() or (self.function if self.column is None else f"{self.function}_{self.column}")

    def supports_column_type(self, column: Column) -> bool:
        if self.function in ("mean", "median", "min", "max"):
            return column.type in (ColumnType.NUMERIC, ColumnType.DATE)
        return self.function != "sum" or column.type == ColumnType.NUMERIC


class SegmentName(StructuredParameter):
    name: Annotated[str, Field(alias="name")]
    cluster: Annotated[int, Field(alias="cluster", ge=0)]
    """The cluster's index when it was named."""
    signature: Annotated[dict[str, float], Field(alias="marks")] = {}
    """The cluster's means and proportions then, which identify it after a refit. If empty, the index is used."""


def _coerce_segment_names(value: object) -> object:
    """Accept a list of names, or a mapping from clusters to names."""
    if isinstance(value, dict):
        return [{"name": name, "cluster": str(key).removeprefix("cluster")} for key, name in value.items()]
    if isinstance(value, list | tuple):
        return [{"name": item, "cluster": index} if isinstance(item, str) else item for index, item in enumerate(value)]
    return value


SegmentNames = Annotated[tuple[SegmentName, ...], BeforeValidator(_coerce_segment_names)]

STATISTIC_KEYWORDS = {"mean": "mean", "median": "median", "lowest": "min", "highest": "max"}
"""The keywords that a numeric or date condition accepts as its value, with their formula functions."""


def describe_grid_limits() -> str:
    return tr(
        "A grid holds up to {cells} cells, {columns} columns and {characters} characters. "
        "Save a larger table as a file, and use a loader.",
        cells=format_number(MAX_GRID_CELLS),
        columns=MAX_GRID_COLUMNS,
        characters=format_number(MAX_GRID_CHARACTERS),
    )


def describe_exceeded_grid_limits(rows: Sequence[Sequence[str]]) -> str:
    """Return the error message if `rows` exceeds a grid limit, or an empty string."""
    column_count = max(map(len, rows), default=0)
    if column_count > MAX_GRID_COLUMNS or len(rows) * column_count > MAX_GRID_CELLS:
        return describe_grid_limits()
    return describe_grid_limits() if sum(len(cell) for row in rows for cell in row) > MAX_GRID_CHARACTERS else ""
