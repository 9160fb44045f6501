"""Store column roles, which ARFF lacks, in a comment that Weka ignores."""

import json
import re
from dataclasses import replace

from flowtool.data import Role, Schema, Table, infer_roles

_COMMENT_PREFIX = b"% flowtool roles: "
_COMMENT_PATTERN = re.compile(rb"(?:[ \t]*(?:%.*)?\n)*?" + _COMMENT_PREFIX + rb"(\{.*\})")


def format_roles_comment(schema: Schema) -> bytes:
    roles = {column.name: column.role for column in schema if column.role != Role.FEATURE}
    return _COMMENT_PREFIX + json.dumps(roles).encode() + b"\n"


def apply_saved_or_inferred_roles(table: Table, file_start: bytes) -> Table:
    """Assign the roles in the comment in `file_start`, or infer them if there is no valid comment."""
    match = _COMMENT_PATTERN.match(file_start) if _COMMENT_PREFIX in file_start else None
    try:
        roles = json.loads(match[1] if match else b"")
        return replace(table, schema=Schema(replace(c, role=Role(roles.get(c.name, c.role))) for c in table.schema))
    except ValueError, RecursionError:
        return infer_roles(table)
