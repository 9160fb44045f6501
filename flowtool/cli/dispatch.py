"""Start the window or the command that the arguments name, and report its error."""

import atexit
import gc
import logging
import sys
from pathlib import Path

from flowtool import language, ui
from flowtool.errors import FlowtoolError
from flowtool.language import tr
lazy from flowtool.cli.app import build_translated_command_group


def main() -> None:
    # Imports allocate a million objects and no garbage; collecting slows startup and exit.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    logger = logging.getLogger("flowtool")
    logger.setLevel(logging.INFO)
    logger.addHandler(logging.StreamHandler())
    language.use(language.get_preferred_language())
    arguments = sys.argv[1:]
    try:
        if not arguments:  # Typer and pydantic would delay the first paint
            sys.exit(ui.launch_gui(None))
        # An argument without an extension is treated as a command, so that a typo is reported as one.
        if not arguments[0].startswith("-") and Path(arguments[0]).suffix:
            arguments.insert(0, "open")
        build_translated_command_group()(arguments, prog_name="flowtool")
    except (FlowtoolError, OSError) as error:
        sys.exit(tr("Error: {error}", error=error))
    except MemoryError:
        sys.exit(tr("Error: there is not enough memory."))
