"""Convert Parquet columns to column values."""

import json
from collections.abc import Container
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowtool.data import Column, ColumnType, ColumnValues, arrow, normalize_nfc
from flowtool.data.roles import MAX_LABELS, is_nearly_unique_by_sampling
from flowtool.data.time_zone import pack_timestamps
from flowtool.errors import FlowtoolError
from flowtool.io.limits import check_memory_limit
from flowtool.io.parquet.write import to_arrow_array
from flowtool.io.schema_unification import TypedBlock
from flowtool.language import tr
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.parsing.numbers import null_strings_outside_mask
from flowtool.parsing.strict_cast import normalize_nfc_array
from flowtool.parsing.to_text import EXACT_INTEGER_LIMIT
from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_array
from flowtool.utils.formatting import quote_value

_UUID_BYTES = 16
_NAT_INT64 = np.iinfo(np.int64).min
_PANDAS_INDEX_PREFIX, _PANDAS_PERIOD_TYPE = "__index_level_", "pandas.period"
_PERIOD_UNITS = {"Y-DEC": "Y", "A-DEC": "Y", "Q-DEC": "3M", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}


def list_data_fields(schema: Any, metadata: Any) -> list[tuple[str, int]]:
    """Return the name and field index of each data column."""
    # pandas stores any index under such a name. An integer index is skipped; other indexes are data.
    return [
        (
            normalize_nfc(
                f.name.replace(_PANDAS_INDEX_PREFIX, "index_").removesuffix("__")
                if f.name.startswith(_PANDAS_INDEX_PREFIX)
                else f.name
            ),
            index,
        )
        for index, f in enumerate(schema)
        if f.name not in (metadata.get("weights"), *metadata.get("offsets", {}).values())
        and not (f.name.startswith(_PANDAS_INDEX_PREFIX) and pa.types.is_integer(f.type))
    ]


def to_typed_block(
    path: Path,
    arrow_table: Any,
    metadata: Any,
    text_columns: Container[str],
    progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
) -> TypedBlock:
    parallel.map_columns(_validate_column, arrow_table.columns, len(arrow_table))
    weights = (
        _to_float_array(arrow_table[metadata["weights"]])
        if metadata.get("weights") in arrow_table.schema.names
        else None
    )
    if weights is not None and not (np.isfinite(weights) & (weights >= 0)).all():
        raise FlowtoolError(tr("Cannot load {file}: a row's weight is negative or missing.", file=path.name))

    fields = list_data_fields(arrow_table.schema, metadata)
    arrow_types = {name: arrow_table.schema[index].type for name, index in fields}
    time_zone_names = {
        name: "" if name in metadata.get("offsets", {}) else arrow_type.tz
        for name, arrow_type in arrow_types.items()
        if getattr(arrow_type, "tz", None)
    }
    duration_names = frozenset(
        name
        for name, arrow_type in arrow_types.items()
        if pa.types.is_duration(arrow_type) or pa.types.is_time(arrow_type) or name in metadata.get("durations", ())
    )

    def convert_field(item: tuple[str, int]) -> tuple[str, ColumnValues | DictionaryArray]:
        name, index = item
        array = _convert_durations_and_periods(path, arrow_table.schema[index], arrow_table.column(index))
        if name in time_zone_names:
            offsets_name = metadata.get("offsets", {}).get(name)
            return name, _pack_timestamps(
                array, arrow_table[offsets_name] if offsets_name in arrow_table.schema.names else None
            )
        if is_uuid_type(array.type):
            array = _format_uuids(array)
        if name in text_columns and pa.types.is_decimal(array.type) and array.type.scale > 0:
            array = _format_decimals(array)
        return name, _convert_arrow_to_column_values(path, name, array, metadata.get("columns", {}).get(name, {}))

    column_values = parallel.map_columns(convert_field, fields, len(arrow_table), progress_callback)
    return TypedBlock(
        len(arrow_table) if column_values else 0, dict(column_values), weights, time_zone_names, duration_names
    )


def _validate_column(column: Any) -> None:
    """Raise ValueError for invalid content. Arrow's slow checks are skipped for ASCII and for codes in range."""
    for chunk in column.chunks:
        is_dictionary = pa.types.is_dictionary(chunk.type)
        values = chunk.dictionary if is_dictionary else chunk
        is_text = values.type in (pa.string(), pa.large_string()) and values.buffers()[2] is not None
        values.validate(full=not is_text or np.frombuffer(values.buffers()[2], np.uint8).max(initial=0) >= 128)
        if is_dictionary:
            codes = arrow.to_numpy(chunk.indices)
            if codes.view(f"u{codes.itemsize}").max(initial=0) >= len(values):
                chunk.validate(full=True)


def _pack_timestamps(timestamps: Any, offset_minutes: Any | None) -> ColumnValues:
    """Return packed timestamps, with the offsets that flowtool saved, or else those of the column's zone."""
    if offset_minutes is None:
        return arrow.pack_zoned_timestamps(timestamps.combine_chunks())
    instants = timestamps.cast(pa.timestamp("ms", "UTC"), safe=False).combine_chunks().view(pa.int64())
    minutes = arrow.to_numpy(offset_minutes.cast(pa.int64()).combine_chunks()).clip(-1439, 1439)
    return pack_timestamps(arrow.to_numpy(instants, _NAT_INT64).view("M8[ms]") + minutes.astype("m8[m]"), minutes)


def is_uuid_type(arrow_type: Any) -> bool:
    return bool(getattr(arrow_type, "storage_type", arrow_type) == pa.binary(_UUID_BYTES))


def _format_uuids(array: Any) -> Any:
    binary = array.cast(pa.binary(_UUID_BYTES)).combine_chunks()
    content = binary.buffers()[1][binary.offset * _UUID_BYTES :][: len(binary) * _UUID_BYTES].to_pybytes()
    strings = arrow.from_string_buffers(
        np.arange(len(binary) + 1, dtype=np.int64) * 2 * _UUID_BYTES, content.hex().encode()
    )
    for position in 20, 16, 12, 8:
        strings = pc.binary_replace_slice(strings, position, position, "-")
    return pa.chunked_array([null_strings_outside_mask(strings, arrow.to_numpy(binary.is_valid()))])


def _convert_durations_and_periods(path: Path, field: Any, array: Any) -> Any:
    """Convert durations and times to days, and pandas periods to their start dates. All are stored as integers."""
    if pa.types.is_duration(field.type) or pa.types.is_time(field.type):
        counts = array.cast(pa.int32() if pa.types.is_time32(field.type) else pa.int64())
        days = _to_float_array(counts) / (np.timedelta64(1, "D") / np.timedelta64(1, field.type.unit))
        return pa.chunked_array([arrow.from_numpy(days)])
    # Arrow knows the type only once pandas has registered it.
    field_metadata = field.metadata or {}
    if getattr(field.type, "extension_name", "") == _PANDAS_PERIOD_TYPE:
        frequency = field.type.freq
    elif field_metadata.get(b"ARROW:extension:name") == _PANDAS_PERIOD_TYPE.encode():
        frequency = json.loads(field_metadata[b"ARROW:extension:metadata"])["freq"]
    else:
        return array
    if frequency not in _PERIOD_UNITS:
        raise FlowtoolError(
            tr(
                "Cannot load {file}: column {field} holds periods of {frequency}. Save them as dates, with "
                "to_timestamp().",
                file=path.name,
                field=quote_value(field.name),
                frequency=quote_value(frequency),
            )
        )
    ordinals = arrow.to_numpy(array.cast(pa.int64()).combine_chunks(), _NAT_INT64)
    dates = ordinals.view(f"M8[{_PERIOD_UNITS[frequency]}]").astype("M8[ms]")
    return pa.chunked_array([to_arrow_array(Column(field.name, ColumnType.DATE), dates)])


def _format_decimals(array: Any) -> Any:
    """Format decimals with all digits of their scale. Arrow alone would write 0.00000010 as 1.0E-7."""
    strings = arrow.transform_strings_matching_regex(
        array.cast(pa.large_string()).combine_chunks(),
        "E",
        lambda matches: arrow.map_strings(matches, lambda text: format(Decimal(text), "f")),
    )
    return pa.chunked_array([strings])


def _to_float_array(array: Any) -> ColumnValues:
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # the direct cast can be off in the last digit
    if array.num_chunks and not array.null_count and pa.types.is_integer(array.type):  # in one pass
        return np.concatenate(list(map(arrow.to_numpy, array.chunks)), out=allocate_array(len(array), np.float64))
    return arrow.to_numpy(array.cast(pa.float64(), safe=False).combine_chunks(), np.nan)


def _compute_max_magnitude(values: ColumnValues) -> float:
    return float(max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)))


def _convert_arrow_to_column_values(
    path: Path, name: str, array: Any, column_metadata: Any
) -> ColumnValues | DictionaryArray:
    arrow_type, types = array.type, pa.types
    if types.is_timestamp(arrow_type) or types.is_date(arrow_type):
        timestamps = array.cast(pa.timestamp("ms"), safe=False).combine_chunks()
        return arrow.to_numpy(timestamps.view(pa.int64()), _NAT_INT64).view("M8[ms]")
    if (
        types.is_integer(arrow_type)
        or types.is_floating(arrow_type)
        or types.is_decimal(arrow_type)
        or types.is_null(arrow_type)
    ):
        values = _to_float_array(array)
        # Larger integers are ids or card numbers, which float64 would round.
        if types.is_floating(arrow_type) or _compute_max_magnitude(values) < EXACT_INTEGER_LIMIT:
            return values
    try:
        chunks = [
            DictionaryArray(arrow.from_strings(column_metadata.get("labels", ())), np.empty(0, np.int32)),
            *map(_to_dictionary_array, array.chunks),
        ]
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        raise FlowtoolError(
            tr(
                "Cannot load {file}: column {name} holds neither numbers, dates nor text.",
                file=path.name,
                name=quote_value(name),
            )
        ) from None
    if not (declared_type := column_metadata.get("type")):
        chunks = [
            chunk.encode() if chunk.codes is None and not is_nearly_unique_by_sampling(chunk.dictionary) else chunk
            for chunk in chunks
        ]
    entry_count = sum(len(chunk.dictionary) for chunk in chunks)  # a string can be in several row groups
    if declared_type == ColumnType.STRING or (not declared_type and entry_count > max(MAX_LABELS, len(array) / 2)):
        text_bytes = sum(
            int(chunk.expand_to_rows(arrow.to_numpy(pc.binary_length(chunk.dictionary)), 0).sum()) for chunk in chunks
        )
        check_memory_limit(path.name, text_bytes, tr("the text of column {name}", name=quote_value(name)))
    if declared_type == ColumnType.STRING:
        return DictionaryArray(normalize_nfc_array(arrow.concatenate_arrays([chunk.decode() for chunk in chunks])))
    strings = DictionaryArray.merge(chunks) if declared_type else DictionaryArray.concatenate(chunks)
    return strings.map_dictionary(normalize_nfc_array)


def _to_dictionary_array(chunk: Any) -> DictionaryArray:
    if not pa.types.is_dictionary(chunk.type):
        return DictionaryArray(chunk.cast(pa.large_string()))
    return DictionaryArray(chunk.dictionary.cast(pa.large_string()), arrow.to_numpy(chunk.indices.cast(pa.int32()), -1))
