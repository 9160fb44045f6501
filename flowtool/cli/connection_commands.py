"""The commands that manage the server connections of this computer."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from flowtool.io import sql
from flowtool.language import tr

connections_app = typer.Typer(help="List, add, test or remove the database connections of this computer.")

Name = Annotated[str, Argument(help="The name by which flows refer to the connection.")]


@connections_app.callback(invoke_without_command=True)
def list_connections(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        for name, server in sql.load_connections().items():
            print(f"{name}\t{server.dialect}\t{server.user}@{server.host}:{server.port_or_default}/{server.database}")


@connections_app.command("add")
def add_connection(
    name: Name,
    dialect: Annotated[Literal["postgres", "mysql"], Option(help="The kind of server. MariaDB is mysql.")],
    database: Annotated[str, Option()],
    user: Annotated[str, Option()],
    host: Annotated[str, Option()] = "localhost",
    port: Annotated[int | None, Option(min=1, max=65535)] = None,
    ask_password: Annotated[
        bool, Option("--ask-password", help="Ask for the password, and keep it in the system keyring.")
    ] = False,
) -> None:
    """Save a connection, or replace the one of that name."""
    password = typer.prompt(tr("Password"), hide_input=True) if ask_password else None
    server = sql.Connection(dialect=dialect, host=host, port=port, database=database, user=user)
    sql.save_connection(name, server, password)
    if not ask_password:
        variable = sql.get_password_variable(name)
        print(tr("If the server needs a password, put it in the environment variable {variable}.", variable=variable))


@connections_app.command("test")
def test_connection(name: Name) -> None:
    """Log in with a saved connection."""
    print(tr("Connected. Tables: {count}.", count=sql.check_connection(name, sql.get_connection(name))))


@connections_app.command("remove")
def remove_connection(name: Name) -> None:
    """Remove a connection and its password."""
    sql.remove_connection(name)
