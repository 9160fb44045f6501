"""The example flows that come with flowtool."""

import json
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from flowtool.errors import FlowtoolError
from flowtool.language import tr

_PACKAGE_DIRECTORY = Path(__file__).parent
# A wheel carries them inside the package; a checkout has them beside it.
EXAMPLES_DIRECTORY = (
    _PACKAGE_DIRECTORY / "workflows"
    if (_PACKAGE_DIRECTORY / "workflows").is_dir()
    else _PACKAGE_DIRECTORY.parent / "workflows"
)
_DISPLAY_ORDER = (
    "customer-segments",
    "churn-prediction",
    "market-baskets",
    "profile-and-score",
    "rfm-segments",
    "segments-by-region",
    "monthly-cycle",
    "decision-tree",
    "kmeans-by-hand",
)


class Example(NamedTuple):
    """What the gallery shows of a flow, read without importing its nodes."""

    path: Path
    name: str
    notes: tuple[str, ...]
    nodes: Mapping[str, tuple[str, tuple[float, float]]]
    """By id: the type and the position."""
    links: tuple[tuple[str, str], ...]
    node_titles: tuple[str, ...]

    @property
    def title(self) -> str:
        return tr(self.name)

    @property
    def summary(self) -> str:
        """The translated text of the first note."""
        return tr(self.notes[0]) if self.notes else ""


def list_example_paths() -> list[Path]:
    """Return the example flow files in display order."""
    return sorted(
        EXAMPLES_DIRECTORY.glob("*.json"), key=lambda path: ([*_DISPLAY_ORDER, path.stem].index(path.stem), path)
    )


@cache
def load_examples() -> tuple[Example, ...]:
    return tuple(map(_read_example, list_example_paths()))


def _read_example(path: Path) -> Example:
    flow = json.loads(path.read_bytes())
    return Example(
        path,
        flow["name"],
        tuple(note["text"] for note in flow.get("notes", ())),
        {node["id"]: (node["type"], tuple(node["position"])) for node in flow["nodes"]},
        tuple((link["from"].rpartition(".")[0], link["to"].rpartition(".")[0]) for link in flow["links"]),
        tuple(node["title"] for node in flow["nodes"] if "title" in node),
    )


def collect_translatable_example_texts() -> set[str]:
    """The examples' names, notes and node titles. They are stored in English, and translated where they are shown."""
    return {text for example in load_examples() for text in (example.name, *example.notes, *example.node_titles)}


def translate_example_text(text: str) -> str:
    """A note or title that the user wrote or changed stays as it is."""
    return tr(text) if text in collect_translatable_example_texts() else text


def copy_examples(directory: Path) -> list[Path]:
    """Copy the flows and their data without overwriting, and return the new paths of the flows."""
    try:
        for source in [*list_example_paths(), *EXAMPLES_DIRECTORY.glob("data/*.*")]:
            destination = directory / source.relative_to(EXAMPLES_DIRECTORY)
            if not destination.exists():
                destination.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, destination)
    except OSError as error:
        message = tr("Cannot copy the examples to {directory}: {reason}.", directory=directory, reason=error.strerror)
        raise FlowtoolError(message) from None
    return [directory / flow.name for flow in list_example_paths()]
