"""Recognize the columns that flowtool writes after a cluster column, also in a table loaded from a file."""

import re
from collections.abc import Collection
from typing import NamedTuple

from flowtool.data.column import Role
from flowtool.data.schema import Schema

_MEMBERSHIP_PREFIXES = "membership", "probability"


class ClusteringOutputColumnNames(NamedTuple):
    """The names of the result columns that follow one cluster column, in table order."""

    memberships: list[str]
    """The membership or probability columns."""
    distances: list[str]
    """`distance` and `margin`."""
    stability: list[str]


def find_clustering_output_columns(
    schema: Schema, cluster_name: str, labels: Collection[str] | None = None
) -> ClusteringOutputColumnNames:
    """Find the result columns directly after the column `cluster_name`, by their names and positions.

    With `labels`, a membership column must be named after one of them.
    """
    columns = list(schema)[schema.names.index(cluster_name) + 1 :]
    memberships = []
    for column in columns:
        prefix, separator, label = column.name.partition("_")
        if not (separator and prefix in _MEMBERSHIP_PREFIXES and (labels is None or label in labels)):
            break
        memberships.append(column.name)
    if labels is None and len(memberships) == 1:
        memberships = []  # it may be the user's own, such as membership_years
    columns = columns[len(memberships) :]

    pair = columns[:2]
    if [_strip_number_suffix(column.name) for column in pair] != ["distance", "margin"]:
        # Without the other one, only its role distinguishes either column from the user's own.
        pair = [
            c for c in columns[:1] if c.role == Role.IGNORED and _strip_number_suffix(c.name) in ("distance", "margin")
        ]
    stability = [c.name for c in columns[len(pair) :][:1] if _strip_number_suffix(c.name) == "stability"]
    return ClusteringOutputColumnNames(memberships, [column.name for column in pair], stability)


def _strip_number_suffix(name: str) -> str:
    """Remove the suffix that makes a generated name unique, as in distance_2."""
    return re.sub(r"_\d+$", "", name)
