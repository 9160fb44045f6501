"""The server connections saved on this computer. Their passwords are in the system keyring or the environment."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_config_path
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
lazy import keyring
lazy from keyring.errors import KeyringError

from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
from flowtool.parameters import Database
from flowtool.utils.files import wrap_read_errors, write_atomically
from flowtool.utils.formatting import format_did_you_mean, quote_value

_KEYRING_SERVICE = "flowtool"
_DEFAULT_PORTS = {"postgres": 5432, "mysql": 3306}


class Connection(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    dialect: Literal["postgres", "mysql"]
    host: str
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    database: str
    user: str

    @property
    def port_or_default(self) -> int:
        return self.port or _DEFAULT_PORTS[self.dialect]


def _get_file_path() -> Path:
    return Path(os.environ.get("FLOWTOOL_CONNECTIONS") or user_config_path("flowtool", False) / "connections.json")


def load_connections() -> dict[str, Connection]:
    if not (path := _get_file_path()).exists():
        return {}
    with wrap_read_errors(path):
        content = path.read_bytes()
    try:
        return TypeAdapter(dict[str, Connection]).validate_json(content)
    except ValidationError:  # its text would quote the values
        raise FlowtoolError(tr("{path} is not a valid list of connections. Correct or delete it.", path=path)) from None


def _write_connections(connections: dict[str, Connection]) -> None:
    with write_atomically(_get_file_path()) as file:
        file.write(TypeAdapter(dict[str, Connection]).dump_json(connections, indent=2))


def get_connection(name: str) -> Connection:
    if name not in (connections := load_connections()):
        message = tr(
            'No connection named {name} is saved on this computer. Add it in the window, or with "flowtool connections '
            'add".',
            name=quote_value(name),
        )
        fix = Fix(tr("Choose a database…"), focus="connection")
        raise FlowtoolError(message + format_did_you_mean(name, connections), fixes=[fix])
    return connections[name]


def save_connection(name: str, connection: Connection, password: str | None = None) -> None:
    """Add or replace the connection `name`. A `password` of None keeps the one in the keyring."""
    if not Database.is_connection_name(name):
        raise FlowtoolError(tr("A connection's name can hold only letters, digits, spaces, hyphens and underscores."))
    connections = load_connections()
    if password is not None:
        try:
            keyring.set_password(_KEYRING_SERVICE, name, password)
        except KeyringError:
            message = tr(
                "The system keyring is not available. Save the connection without a password, and put the password in "
                "the environment variable {variable}.",
                variable=get_password_variable(name),
            )
            raise FlowtoolError(message) from None
    _write_connections(connections | {name: connection})


def remove_connection(name: str) -> None:
    get_connection(name)
    _write_connections({key: connection for key, connection in load_connections().items() if key != name})
    with suppress(KeyringError):
        keyring.delete_password(_KEYRING_SERVICE, name)


def get_password_variable(name: str) -> str:
    return "FLOWTOOL_PASSWORD_" + re.sub(r"\W", "_", name).upper()


def get_password(name: str) -> str:
    if (password := os.environ.get(get_password_variable(name))) is None:
        with suppress(KeyringError):  # the server may need no password
            password = keyring.get_password(_KEYRING_SERVICE, name)
    return password or ""
