"""Versioned JSON formats, and the migration of old documents to the current version."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.json_validation import StrictSchema

type Document = dict[str, Any]

_FORMAT_DESCRIPTIONS = {"flowtool-flow": mark_translatable("a flow"), "flowtool-model": mark_translatable("a model")}


class DocumentHeader(StrictSchema):
    """The keys that every document starts with."""

    format: str
    version: int = Field(ge=1)


@dataclass(frozen=True)
class DocumentFormat:
    """A JSON format: its name, its current version, and a migration from each earlier version to the next."""

    name: str
    version: int
    migrations: Mapping[int, Callable[[Document], Document]] = field(default_factory=dict)
    """`migrations[n]` returns a version `n` document in version `n + 1`. `upgrade` sets the `version` key."""

    def __post_init__(self) -> None:
        if set(self.migrations) != set(range(1, self.version)):
            raise ValueError(f"{self.name} needs one migration per version below {self.version}")  # not translated

    @property
    def header(self) -> Document:
        return {"format": self.name, "version": self.version}

    def upgrade(self, document: Any) -> Document:
        """Return `document` in the current version. Raise FlowtoolError for another format or a newer version.

        Call it inside `prefix_errors`, which formats the ValidationError of an invalid `version`.
        """
        self._validate_format_name(str(document.get("format")) if isinstance(document, dict) else "")
        version = DocumentHeader.model_validate(document, extra="ignore").version
        if version > self.version:
            message = tr(
                "its version is {version}, from a newer flowtool; this one reads up to {newest}. "
                "Update flowtool to open it.",
                version=version,
                newest=self.version,
            )
            raise FlowtoolError(message)
        upgraded: Document = document
        for old_version in range(version, self.version):
            try:
                upgraded = self.migrations[old_version](upgraded) | {"version": old_version + 1}
            except (LookupError, TypeError, AttributeError) as error:
                # A migration runs before schema validation, so it can meet any structure.
                raise FlowtoolError(tr("it is not a valid version {version} file.", version=old_version)) from error
        return upgraded

    def _validate_format_name(self, name: str) -> None:
        if name == self.name:
            return
        expected = tr(_FORMAT_DESCRIPTIONS[self.name]) if self.name in _FORMAT_DESCRIPTIONS else self.name
        if name in _FORMAT_DESCRIPTIONS:
            actual = tr(_FORMAT_DESCRIPTIONS[name])
            raise FlowtoolError(tr("this is not {expected}, but {actual}.", expected=expected, actual=actual))
        raise FlowtoolError(
            tr('this is not {expected}: it lacks "format": "{format}".', expected=expected, format=self.name)
        )
