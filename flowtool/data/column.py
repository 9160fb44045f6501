"""The name, type and role of a column."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from flowtool.data.time_zone import TimeZone

CLUSTER_COLUMN = "cluster"
"""The name of the column that a clusterer adds."""
NOISE_LABEL = "noise"
"""The label, in the cluster column, of rows that belong to no cluster."""


class ColumnType(StrEnum):
    NUMERIC = "numeric"
    NOMINAL = "nominal"
    STRING = "string"
    DATE = "date"


class Role(StrEnum):
    FEATURE = "feature"
    ID = "id"
    CLASS = "class"
    IGNORED = "ignored"


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    labels: Sequence[str] = ()
    """The categories of a nominal column, as a tuple or as `arrow.LazyStrings`. Their order breaks ties."""
    role: Role = Role.FEATURE
    time_zone: TimeZone | None = field(default=None, kw_only=True, compare=False, repr=False)
    """The UTC offsets of a date column, whose values are local times. None if its source stated none."""
    is_duration: bool = field(default=False, kw_only=True, compare=False, repr=False)
    """Whether a numeric column holds durations or times of day, in days. They are displayed as h:mm:ss."""

    def to_base_column(self) -> Column:
        """Return a plain `Column` for a new source table, dropping what a subclass records about the old rows."""
        return Column(
            self.name, self.type, self.labels, self.role, time_zone=self.time_zone, is_duration=self.is_duration
        )


@dataclass(frozen=True)
class OriginalColumn:
    """A column as it was before scaling, imputation, binning or projection.

    Its values are in `Block.original_values` under `key`.
    """

    column: Column
    derived_names: tuple[str, ...]
    """The names of the columns derived from it. The original is dropped once all of them are removed."""
    key: str
    code_labels: Sequence[str]
    """The label of each code in the original values. Has duplicates if a later step merged labels."""

    def rename_columns(self, new_names: Mapping[str, str]) -> OriginalColumn:
        """Rename the derived columns by `new_names`. The original follows the derived column that has its name."""
        name = self.column.name
        column = replace(self.column, name=new_names.get(name, name)) if name in self.derived_names else self.column
        return replace(
            self, column=column, derived_names=tuple(new_names.get(derived, derived) for derived in self.derived_names)
        )


def normalize_nfc(text: str) -> str:
    """Normalize `text` to NFC. Vietnamese keyboards and files produce both composed and decomposed accents."""
    return unicodedata.normalize("NFC", text)
