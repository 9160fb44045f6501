"""Reading and validating the JSON documents that hold flows and models."""

import codecs
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from flowtool.errors import FlowtoolError, LineError
from flowtool.language import mark_translatable, tr
from flowtool.utils.files import wrap_read_errors
from flowtool.utils.parallel import get_cancellation_callback, split_range

_DECODED_CHUNK_BYTES = 1 << 20
_LONG_STEP_SECONDS, _PAUSE_SECONDS = 0.02, 0.01
_VALUE_ERROR_PREFIX = "Value error, "  # not translated
_VALIDATION_MESSAGES = {
    ("greater_than_equal",): mark_translatable("it should be greater than or equal to {ge}"),
    ("less_than_equal",): mark_translatable("it should be less than or equal to {le}"),
    ("greater_than",): mark_translatable("it should be greater than {gt}"),
    ("less_than",): mark_translatable("it should be less than {lt}"),
    ("finite_number",): mark_translatable("it should be a finite number"),
    ("float_parsing", "float_type"): mark_translatable("it should be a valid number"),
    ("int_parsing", "int_type", "int_from_float", "int_parsing_size"): mark_translatable(
        "it should be a valid integer"
    ),
    ("bool_parsing", "bool_type"): mark_translatable("it should be true or false"),
    ("string_type", "string_unicode"): mark_translatable("it should be text"),
    ("tuple_type", "list_type"): mark_translatable("it should be a list"),
    ("dict_type", "model_type", "dataclass_type"): mark_translatable("it should be an object"),
    ("literal_error", "enum"): mark_translatable("it should be {expected}"),
    ("too_long",): mark_translatable("it should have at most {max_length} items"),
    ("too_short", "string_too_short"): mark_translatable("it is too short"),
    ("string_too_long",): mark_translatable("it should have at most {max_length} characters"),
    ("missing",): mark_translatable("it is missing"),
    ("extra_forbidden",): mark_translatable("there is no such key in this format"),
}
"""Message templates by pydantic error type."""


def format_validation_error(error: Mapping[str, Any]) -> str:
    """Return the translated message for one item of `ValidationError.errors()`."""
    context = {name: str(value).removesuffix(".0") for name, value in error.get("ctx", {}).items()}
    if "expected" in context:
        context["expected"] = context["expected"].replace("' or '", f"' {tr('or')} '")  # not translated
    template = next(
        (message for error_types, message in _VALIDATION_MESSAGES.items() if error["type"] in error_types), None
    )
    return tr(template, **context) if template else str(error["msg"]).removeprefix(_VALUE_ERROR_PREFIX)


class StrictSchema(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Prefix any FlowtoolError with `location`, and convert a ValidationError into one."""
    try:
        yield
    except FlowtoolError as error:
        raise FlowtoolError(f"{location}: {error}") from None
    except ValidationError as error:
        first_error = error.errors()[0]
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first_error["loc"]).lstrip(".")
        raise FlowtoolError(
            ": ".join(filter(None, [location, key, format_validation_error(first_error)])) + "."
        ) from None


def read_limited_bytes(path: Path, max_bytes: int) -> bytes:
    with path.open("rb") as file:
        if path.stat().st_size > max_bytes or len(content := file.read(max_bytes + 1)) > max_bytes:
            size = max_bytes // 10**6
            raise FlowtoolError(
                tr("{file} is over {size} MB, which is too large for its kind.", file=path.name, size=size)
            )
    return content


def _decode_in_chunks(content: bytes) -> str:
    """Decode `content` as `json.loads` does, but let other threads take the GIL meanwhile."""
    encoding = json.detect_encoding(content)
    chunks = (content[chunk] for chunk in split_range(len(content), _DECODED_CHUNK_BYTES))
    try:
        return "".join(codecs.iterdecode(chunks, encoding, "surrogatepass"))
    except UnicodeDecodeError:
        return content.decode(encoding, "surrogatepass")  # raises with the offset in `content`


def parse_json(content: str | bytes, file_name: str) -> Any:
    last_time = time.perf_counter()

    def check_cancellation[Value](value: Value) -> Value:
        nonlocal last_time
        get_cancellation_callback()()
        if time.perf_counter() - last_time > _LONG_STEP_SECONDS:
            time.sleep(_PAUSE_SECONDS)  # a long list has held the GIL, and a repaint needs it many times
        last_time = time.perf_counter()
        return value

    try:
        text = _decode_in_chunks(content) if isinstance(content, bytes) else content
        return json.loads(check_cancellation(text), object_hook=check_cancellation)
    except json.JSONDecodeError as error:
        message = tr("not valid JSON at column {column} ({reason}).", column=error.colno, reason=error.msg)
        hint = " " + tr("In a path, write / for \\.") if "escape" in error.msg else ""
        raise LineError(error.lineno, message + hint) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LineError(line, tr("the text is not in the UTF-8 encoding.")) from None
    except RecursionError, ValueError:
        raise FlowtoolError(tr("{file} is nested too deeply, or holds a number too long.", file=file_name)) from None


def read_json(path: Path, max_bytes: int) -> Any:
    with wrap_read_errors(path):
        return parse_json(read_limited_bytes(path, max_bytes), path.name)
