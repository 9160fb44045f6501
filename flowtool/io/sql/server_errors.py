"""Messages for a failed login. The drivers' own would name the host and the user."""

import re

from flowtool.errors import FlowtoolError
from flowtool.io.sql.connections import get_password_variable
from flowtool.language import tr
from flowtool.utils.formatting import quote_value

_UNKNOWN_DATABASE_PATTERN = re.compile(r"database .* does not exist|unknown database|denied .*database", re.IGNORECASE)
_REJECTED_LOGIN_PATTERN = re.compile(r"password|authentication|access denied|role |pg_hba|not allowed", re.IGNORECASE)


def make_login_error(name: str, driver_message: str) -> FlowtoolError:
    if _UNKNOWN_DATABASE_PATTERN.search(driver_message):
        message = tr(
            "The database of the connection {name} does not exist, or is closed to its user.", name=quote_value(name)
        )
    elif _REJECTED_LOGIN_PATTERN.search(driver_message):
        message = tr(
            "The server of the connection {name} rejected the user name or the password. Correct the connection, or "
            "set the environment variable {variable}.",
            name=quote_value(name),
            variable=get_password_variable(name),
        )
    else:
        message = tr(
            "Cannot reach the server of the connection {name}. Check its host and port, and that it is running.",
            name=quote_value(name),
        )
    return FlowtoolError(message)
