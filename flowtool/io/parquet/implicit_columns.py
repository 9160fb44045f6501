"""Columns that a Parquet file does not store: a pandas range index, and partition keys such as region=north."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from flowtool.data import arrow, normalize_nfc

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_PARTITION_TYPES = {r"0|-?[1-9]\d{0,14}": pa.int64(), r"\d{4}-(?:0[1-9]|1[0-2])-[0-3]\d": pa.date32()}


@dataclass(frozen=True)
class ImplicitColumns:
    range_indexes: dict[str, range] = field(default_factory=dict)
    partition_values: dict[str, Any] = field(default_factory=dict)
    """An Arrow array of one value for each key."""

    def add_to_table(self, arrow_table: Any, first_row: int) -> Any:
        """Add the columns to `arrow_table`, which holds the rows of the file from `first_row` on."""
        row_count = len(arrow_table)
        for name, index in self.range_indexes.items():
            values = index.start + index.step * np.arange(first_row, first_row + row_count, dtype=np.int64)
            arrow_table = arrow_table.add_column(0, pa.field(name, pa.int64()), arrow.from_numpy(values))
        for name, value in self.partition_values.items():
            repeated = arrow.take_or_null(value, np.zeros(row_count, np.int32))
            arrow_table = arrow_table.append_column(pa.field(name, value.type), repeated)
        return arrow_table


def find_range_indexes(footer: Any, stored_names: Sequence[str]) -> dict[str, range]:
    """Return the named RangeIndex, of which pandas saves only the bounds."""
    entries = json.loads((footer.metadata or {}).get(b"pandas", b"{}")).get("index_columns", [])
    ranges = {
        normalize_nfc(str(entry["name"])): range(entry["start"], entry["stop"], entry["step"])
        for entry in entries
        if isinstance(entry, dict) and entry.get("kind") == "range" and entry.get("name") is not None
    }
    # A tool that filters rows may copy the metadata unchanged.
    return {name: index for name, index in ranges.items() if len(index) == footer.num_rows and name not in stored_names}


def parse_partition_values(files: Sequence[Path], requested_path: Path) -> list[dict[str, Any]]:
    """Return, for each file, the values in the names of its directories below `requested_path`."""
    texts_by_file = [
        {
            normalize_nfc(unquote(key)): unquote(text)
            for key, equals, text in (part.partition("=") for part in file.parent.parts)
            if key and equals and key + equals + text not in requested_path.parts
        }
        for file in files
    ]
    values_by_file: list[dict[str, Any]] = [{} for _ in files]
    for key in dict.fromkeys(key for texts in texts_by_file for key in texts):
        texts = [texts.get(key, _NULL_PARTITION) for texts in texts_by_file]
        indices = np.array([-1 if text == _NULL_PARTITION else index for index, text in enumerate(texts)])
        array = arrow.take_or_null(arrow.from_strings(texts), indices)
        for pattern, arrow_type in _PARTITION_TYPES.items():
            if all(re.fullmatch(f"{pattern}|{_NULL_PARTITION}", text, re.ASCII) for text in texts):
                with suppress(pa.ArrowInvalid):
                    array = array.cast(arrow_type)
                break
        for index, values in enumerate(values_by_file):
            values[key] = arrow.take_or_null(array, np.array([index]))
    return values_by_file
