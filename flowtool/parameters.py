"""Parameter declarations, which drive the inspector, the command line and validation."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

from pydantic import BeforeValidator, Field
from pydantic.fields import FieldInfo

from flowtool.data import ColumnType, Role
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import quote_value
from flowtool.utils.setting_names import format_setting


def _validate_path(value: object) -> object:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    # The pattern allows the surrogates that stand for undecodable bytes of a file name.
    if isinstance(value, str) and re.search("[\0\ud800-\udc7f\udd00-\udfff]", value):
        raise ValueError(tr("no file can have such a name"))
    return value


FilePath = Annotated[str, BeforeValidator(_validate_path)]


@dataclass(frozen=True)
class File:
    """Declares that the parameter is a file path. Flow files store it as a relative path."""

    kind: str
    extensions: tuple[str, ...]
    written: bool = False
    is_linked_flow: bool = False

    def is_path(self, value: str) -> bool:
        return bool(value)


@dataclass(frozen=True)
class Database(File):
    """Declares that the parameter is the path of a SQLite file, or the name of a saved connection.

    Unlike other files, a database is changed in place, so it is neither watched nor protected from being read and
    written by the same flow.
    """

    @staticmethod
    def is_connection_name(value: str) -> bool:
        return bool(re.fullmatch(r"\w[\w -]*", value))

    @staticmethod
    def is_server_address(value: str) -> bool:
        pattern = r"\w\w:[/\\]|:[^/\\]*@|\w:\d{4,5}(/|$)|\b(password|pwd|host|server)\s*="
        return bool(re.search(pattern, value, re.IGNORECASE))

    def is_path(self, value: str) -> bool:
        return bool(value) and not self.is_connection_name(value)


@dataclass(frozen=True)
class Columns:
    """Declares that the parameter names one or several input columns."""

    types: tuple[ColumnType, ...] = tuple(ColumnType)
    automatic: str = mark_translatable("All feature columns")
    """The label for the value None."""
    roles: tuple[Role, ...] = (Role.FEATURE,)
    """The roles of the columns that None selects."""
    port: str = ""
    """The input whose columns are meant, if the node has several."""
    explicit_types: tuple[ColumnType, ...] = ()
    """The `types` that can be named, but that None does not select."""
    class_parameter: str = ""
    """The parameter that names the class, which None does not select whatever its role."""


@dataclass(frozen=True)
class Inferred:
    """Declares that at its default the node infers the value, and reports it in `ctx.inferred`."""


@dataclass(frozen=True)
class ColumnChanges:
    """Declares one of `types`, `roles`, `rename` and `merge`, which map column names and share one editor."""


@dataclass(frozen=True)
class ColumnWeights:
    """Declares a mapping from column names to factors, which is edited beside the influences in the node's model."""


ValueDeclaration = File | Columns | Inferred | ColumnChanges | ColumnWeights


@dataclass(frozen=True, eq=False)
class Parameter:
    label: str
    help: str = ""
    advanced: bool = False
    names: ValueDeclaration | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    """A label for each choice, or the suggested values of a free-text parameter."""
    only_if: Mapping[str, object] = field(default_factory=dict)
    """The values that other parameters must have for this one to apply."""
    minimum: float | None = None
    maximum: float | None = None
    postprocessing: bool = False
    """Only `Node.postprocess` reads it, so changing it does not call `run` again."""
    hidden: bool = False
    """It is edited in a result view, not in the inspector."""

    # Filled in from the annotation.
    name: str = ""
    default: Any = None
    type: Any = str
    many: bool = False
    optional: bool = False
    choices: tuple[str, ...] = ()

    @classmethod
    def from_field(cls, name: str, field_info: FieldInfo) -> Parameter:
        declaration = next((item for item in field_info.metadata if isinstance(item, cls)), None)
        annotation: Any = field_info.annotation
        while isinstance(annotation, TypeAliasType):
            annotation = annotation.__value__
        union_members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
        main_type = union_members[0]
        many, is_literal = get_origin(main_type) in (tuple, list), get_origin(main_type) is Literal
        return replace(
            declaration or cls(name.replace("_", " ").capitalize()),
            name=name,
            default=field_info.default,
            type=get_args(main_type)[0] if many else str if is_literal else main_type,
            many=many,
            optional=NoneType in union_members,
            choices=get_args(main_type) if is_literal else (),
        )

    def is_applicable(self, node: object) -> bool:
        """Return whether `node` satisfies `only_if`, where a tuple matches any of its values."""
        return all(getattr(node, k) in (v if isinstance(v, tuple) else [v]) for k, v in self.only_if.items())

    def parse(self, text: str) -> object:
        """Parse a command-line value: JSON for structures, commas for a list or a mapping, `null` for None."""
        if self.optional and text == "null":
            return None
        is_structured = get_origin(self.type) in (dict, tuple, list) or hasattr(self.type, "__annotations__")
        if (is_structured or self.many) and text.lstrip().startswith(("[", "{")):
            try:
                return json.loads(text)
            except (ValueError, RecursionError) as error:
                if is_structured:  # a plain list may begin with a name such as [kg]
                    setting = format_setting(self.name, self.label)
                    message = tr("{setting} is not valid JSON: {reason}.", setting=setting, reason=error)
                    raise FlowtoolError(message) from None
        items = [item.strip() for item in text.split(",") if item.strip()]
        if get_origin(self.type) is dict and not self.many:
            return dict(map(self._parse_mapping_item, items))
        return items if self.many else text

    def _parse_mapping_item(self, item: str) -> tuple[str, str]:
        key, equals, value = item.rpartition("=")  # a column name may contain "="
        if not equals:
            message = tr(
                "{setting} takes NAME=VALUE pairs separated by commas, or JSON, but got {text}.",
                setting=format_setting(self.name, self.label),
                text=quote_value(item),
            )
            raise FlowtoolError(message)
        return key.strip(), value.strip()


def param(
    default: Any,
    label: str,
    help: str = "",
    *,
    ge: float | None = None,
    le: float | None = None,
    advanced: bool = False,
    names: ValueDeclaration | None = None,
    options: Mapping[str, str] | None = None,
    only_if: Mapping[str, object] | None = None,
    postprocessing: bool = False,
    hidden: bool = False,
) -> Any:
    field_info = Field(default, ge=ge, le=le)
    field_info.metadata.append(
        Parameter(label, help, advanced, names, options or {}, only_if or {}, ge, le, postprocessing, hidden)
    )
    return field_info
