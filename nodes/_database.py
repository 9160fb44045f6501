"""The base class of the nodes that read from or write to a database."""

from collections.abc import Collection
from pathlib import PurePath
from typing import Any, Self

from pydantic import model_validator

from flowtool.engine import Database, FilePath, Node, param
from flowtool.language import tr


def make_connection_param(written: bool) -> Any:
    declaration = Database("SQLite databases", (".sqlite", ".db", ".sqlite3"), written)
    return param("", "Database", "A SQLite file, or a connection saved on this computer.", names=declaration)


class DatabaseNode(Node):
    connection: FilePath

    # The message of a field validator would quote the value, with any password in it.
    @model_validator(mode="after")
    def _reject_server_address(self) -> Self:
        if Database.is_server_address(self.connection):
            raise ValueError(tr("a flow cannot hold a server's address. Save a connection, and give its name"))
        return self

    def describe_missing_input(self, linked_inputs: Collection[str]) -> str:
        return super().describe_missing_input(linked_inputs) if self.connection else tr("Choose a database.")

    def format_caption(self, detail: str) -> str:
        return " › ".join(filter(None, [PurePath(self.connection).name, detail]))
