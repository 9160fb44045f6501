"""The schema of the flow file. Each alias is a stored key, which only a migration may change."""

from operator import not_
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from flowtool.engine.flow_migrations import migrate_version_1
from flowtool.engine.parameter_types import CoercedText
from flowtool.utils.document_format import DocumentFormat, DocumentHeader
from flowtool.utils.json_validation import StrictSchema

FLOW_FORMAT = DocumentFormat("flowtool-flow", version=2, migrations={1: migrate_version_1})
MAX_NODES = 5000
MAX_NOTE_CHARACTERS = 10_000
MAX_COORDINATE = 2_000_000
NOTE_WIDTH_RANGE = 80, 2000

_Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
_Position = tuple[_Coordinate, _Coordinate]


class _FlowFileEntry(StrictSchema):
    model_config = ConfigDict(serialize_by_alias=True)


class NodeEntry(_FlowFileEntry):
    id: Annotated[str, Field(alias="id", min_length=1)]
    type: Annotated[str, Field(alias="type")]
    title: Annotated[str, Field(alias="title", exclude_if=not_)] = ""
    params: Annotated[dict[str, Any], Field(alias="params")] = {}  # noqa: RUF012
    position: Annotated[_Position | None, Field(alias="position")] = None
    bypassed: Annotated[bool, Field(alias="bypassed", exclude_if=not_)] = False
    placeholder_reason: Annotated[str, Field(alias="reason", exclude_if=not_)] = ""


class LinkEntry(_FlowFileEntry):
    """Each endpoint is a node id and a port name, joined by a period."""

    source: Annotated[str, Field(alias="from")]
    target: Annotated[str, Field(alias="to")]


class NoteEntry(_FlowFileEntry):
    text: Annotated[str, Field(alias="text", max_length=MAX_NOTE_CHARACTERS)]
    position: Annotated[_Position, Field(alias="position")] = (0, 0)
    width: Annotated[int, Field(alias="width", ge=NOTE_WIDTH_RANGE[0], le=NOTE_WIDTH_RANGE[1])] = 220


class FlowDocument(_FlowFileEntry, DocumentHeader):
    name: Annotated[str, Field(alias="name")] = ""
    variables: Annotated[dict[str, CoercedText], Field(alias="variables", exclude_if=not_)] = {}  # noqa: RUF012
    nodes: Annotated[list[NodeEntry], Field(alias="nodes", max_length=MAX_NODES)]
    links: Annotated[list[LinkEntry], Field(alias="links", max_length=4 * MAX_NODES)] = []  # noqa: RUF012
    notes: Annotated[list[NoteEntry], Field(alias="notes", max_length=MAX_NODES, exclude_if=not_)] = []  # noqa: RUF012
