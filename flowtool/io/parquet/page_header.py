"""Parse the header of a Parquet page, a struct in Thrift's compact protocol."""

from typing import Any

_TRUE, _FALSE, _INT32, _INT64, _BINARY, _STRUCT = 1, 2, 5, 6, 8, 12


def parse_struct(content: memoryview, position: int) -> tuple[dict[int, Any], int]:
    """Return the fields by id, and the position after the struct. Binary fields are skipped.

    Raise ValueError for a field that page headers do not have, and IndexError if `content` is truncated.
    """
    fields: dict[int, Any] = {}
    field_id = 0
    while tag := content[position]:
        id_delta, field_type = divmod(tag, 16)
        field_id, position = field_id + id_delta, position + 1
        if id_delta and field_type in (_TRUE, _FALSE):
            fields[field_id] = field_type == _TRUE
        elif id_delta and field_type in (_INT32, _INT64):
            zigzag, position = parse_varint(content, position)
            fields[field_id] = zigzag >> 1 ^ -(zigzag & 1)
        elif id_delta and field_type == _BINARY:
            position = sum(parse_varint(content, position))
        elif id_delta and field_type == _STRUCT:
            fields[field_id], position = parse_struct(content, position)
        else:
            raise ValueError(f"Unsupported Thrift field tag {tag}.")  # not translated
    return fields, position + 1


def parse_varint(content: memoryview, position: int) -> tuple[int, int]:
    """Return the unsigned integer at `position`, and the position after it."""
    value = 0
    for index in range(10):
        value |= ((byte := content[position + index]) & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("A varint has over 10 bytes.")  # not translated
