"""Parsing and validation of a KnowledgeFlow file, before its steps are translated."""

import codecs
import json
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from flowtool.data import Schema
from flowtool.engine.graph import Position
from flowtool.errors import Fix, FlowtoolError, LineError
from flowtool.exchange.weka.kfml import convert_kfml
from flowtool.exchange.weka.options import get_simple_class_name, join_options, tokenize_options
from flowtool.io.loader_options import ENCODINGS
from flowtool.language import tr
from flowtool.utils.files import wrap_read_errors
from flowtool.utils.formatting import quote_value
from flowtool.utils.json_validation import parse_json, prefix_errors, read_limited_bytes

_MAX_FILE_BYTES = 5_000_000
_MAX_STEPS = 1000
_MAX_CONNECTIONS = 3000
_STEP_PACKAGE = "weka.knowledgeflow.steps."
_ALGORITHM_KEYS = "loader", "saver", "filter", "classifier", "clusterer", "associator", "evaluator", "searchStrategy"
_DATABASE_CLASSES = "DatabaseLoader", "DatabaseSaver"
_DATABASE_FLAGS_BY_KEY = {"query": "-Q", "tableName": "-T"}


class _ExtraKeysIgnoringModel(BaseModel):
    """A model that ignores unknown keys, which differ between Weka versions."""

    model_config = ConfigDict(extra="ignore", defer_build=True)


class StepSettings:
    """Typed access to a step's properties. Weka writes numbers and booleans either as JSON values or as strings."""

    def __init__(self, values: object) -> None:
        self._values = values if isinstance(values, dict) else {}

    def get_string(self, key: str, default: str = "") -> str:
        value = self._values.get(key)
        return str(value) if isinstance(value, str | int | float) else default

    def get_bool(self, key: str, default: bool = False) -> bool:
        return self.get_string(key, str(default)).lower() == "true"

    def get_nested(self, key: str) -> StepSettings:
        return StepSettings(self._values.get(key))

    @property
    def java_class(self) -> str:
        return self.get_string("class")

    @property
    def options(self) -> list[str]:
        return tokenize_options(self.get_string("options"))


class WekaStep(_ExtraKeysIgnoringModel):
    java_class: str = Field(alias="class")
    properties: dict[str, Any]
    connections: dict[str, list[str]] = {}
    coordinates: Any = None
    column_shift: int = Field(0, ge=-100, le=0)
    """For a filter that another step wraps: its column to the left of `coordinates`."""

    @property
    def settings(self) -> StepSettings:
        return StepSettings(self.properties)

    @property
    def name(self) -> str:
        return self.settings.get_string("name")

    @property
    def step_type(self) -> str:
        return self.java_class.removeprefix(_STEP_PACKAGE)

    @property
    def is_note(self) -> bool:
        return self.step_type == "Note"  # not translated

    @property
    def display_class_name(self) -> str:
        """The simple name of the Java class that the step wraps, or else of its own class."""
        wrapped_classes = (self.settings.get_nested(key).java_class for key in _ALGORITHM_KEYS)
        return get_simple_class_name(next(filter(None, wrapped_classes), self.java_class))

    def get_axis_columns(self, schema: Schema | None) -> dict[str, str]:
        """Return the parameters `x` and `y` for the axes of the step's image that `schema` has."""
        axes = {}
        for axis in "xy" if schema else ():
            name = self.settings.get_string(f"offscreen{axis.upper()}Axis")
            if schema and schema.has_column(name):
                axes[axis] = name
            elif schema and name in ("/first", "/last"):
                axes[axis] = schema[f"#{name[1:]}"].name
        return axes

    def make_inner_filter(self, name: str, java_class: str, options: str, column_shift: int) -> WekaStep:
        """Return a Filter step for a filter that this step wraps."""
        properties = {"name": name, "filter": {"class": java_class, "options": options}}
        update = {"java_class": f"{_STEP_PACKAGE}Filter", "properties": properties, "column_shift": column_shift}
        return self.model_copy(update=update)

    @property
    def position(self) -> Position | None:
        text = self.coordinates if isinstance(self.coordinates, str) else ""
        match = re.fullmatch(r"(-?[0-9]{1,5}), ?(-?[0-9]{1,5})", text.strip())
        return (int(match[1]), int(match[2])) if match else None


class KnowledgeFlowDocument(_ExtraKeysIgnoringModel):
    flow_name: str = ""
    steps: list[WekaStep] = Field(max_length=_MAX_STEPS)


def _decode_text(content: bytes, encoding: str | None) -> str:
    """Decode as Unicode, or else in `encoding` or the one that an XML declaration names.

    Weka writes its platform's code page whatever it declares. Text that is valid UTF-8 is rarely anything else.
    """
    declaration = re.match(rb"""<\?xml[^>]{0,50}encoding=["']([\w-]{1,30})""", content)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        encoding = encoding or (declaration[1].decode() if declaration else "utf-8")
    try:
        return content.decode(codecs.lookup(encoding).name)
    except UnicodeError as error:
        message = tr(
            "the text is not in the {encoding} encoding. Open the flow with the encoding in which Weka saved it, such "
            "as cp1258 (Vietnamese Windows) or cp1252 (Western Windows).",
            encoding=encoding,
        )
        fixes = [Fix(tr(ENCODINGS[name]), {"encoding": name}) for name in ("cp1258", "cp1252")]
        raise LineError(content.count(b"\n", 0, getattr(error, "start", 0)) + 1, message, fixes) from None
    except LookupError, ValueError:
        message = tr("There is no encoding {encoding}. Try utf-8, cp1258 or cp1252.", encoding=quote_value(encoding))
        raise FlowtoolError(message) from None


def _remove_database_credentials(step: WekaStep) -> None:
    """Keep only the query or table of a database step, so that not even a placeholder holds a URL or a password."""
    for key in ("loader", "saver"):
        settings = step.settings.get_nested(key)
        if get_simple_class_name(settings.java_class) in _DATABASE_CLASSES:
            try:
                tokens = settings.options
            except FlowtoolError:  # its message would quote the options
                tokens = []
            values = {flag: settings.get_string(name) for name, flag in _DATABASE_FLAGS_BY_KEY.items()}
            values |= {flag: value for flag, value in pairwise(tokens) if flag in values}
            options = join_options([token for flag, value in values.items() if value for token in (flag, value)])
            step.properties[key] = {"class": settings.java_class, "options": options}


def read_kf_document(path: Path, encoding: str | None = None) -> KnowledgeFlowDocument:
    """Read a .kf or .kfml file. `encoding` applies if it is not in UTF-8."""
    with wrap_read_errors(path):
        text = _decode_text(read_limited_bytes(path, _MAX_FILE_BYTES), encoding)
        is_xml = path.suffix.lower() == ".kfml" and not text.lstrip().startswith("{")
        content = None if is_xml else parse_json(text, path.name)
    with prefix_errors(path.name):
        if is_xml:
            content = convert_kfml(text.encode(errors="replace").decode(), _MAX_STEPS)
        if not isinstance(content, dict) or not isinstance(content.get("steps"), list):
            raise FlowtoolError(tr('this is not a flow of Weka\'s KnowledgeFlow: it lacks a list of "steps".'))
        if len(content["steps"]) > _MAX_STEPS:
            raise FlowtoolError(tr("it has over {maximum} steps, which is too many.", maximum=f"{_MAX_STEPS:,}"))
        if surrogate := re.search("[\ud800-\udfff].{0,20}", json.dumps(content, ensure_ascii=False)):
            raise FlowtoolError(tr("the text at {location} is not valid Unicode.", location=quote_value(surrogate[0])))
        document = KnowledgeFlowDocument.model_validate(content)
        if sum(len(targets) for step in document.steps for targets in step.connections.values()) > _MAX_CONNECTIONS:
            raise FlowtoolError(
                tr("it has over {maximum} connections, which is too many.", maximum=f"{_MAX_CONNECTIONS:,}")
            )
        for name, count in Counter(step.name for step in document.steps if not step.is_note).items():
            if not name:
                raise FlowtoolError(tr("a step has no name."))
            if count > 1:
                raise FlowtoolError(tr("two steps are named {name}.", name=quote_value(name)))
    for step in document.steps:
        _remove_database_credentials(step)
    return document
