"""The node reference: the output of `flowtool nodes`, and the generated sections of the manual."""

import re
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from flowtool.engine import Node, NodeHelp, build_node_help, get_node_type, get_node_types
from flowtool.engine.node_help import ParameterHelp
from flowtool.language import tr

_SECTION = re.compile(r"^## ([a-z-]+)\n(?:\n\*\*(?:.+\n)+)?(?:\n\| Parameter \|(?:.+\n)+)?", re.MULTILINE)
"""A node's heading, followed by its generated paragraph and table. The rest of the page is hand-written."""
_MIN_SHARED_PARAMETERS = 3


def describe_nodes(name: str | None) -> str:
    if name:
        return _format_node_help_as_text(build_node_help(get_node_type(name)))
    width = max(map(len, get_node_types()))
    return "\n\n".join(
        "\n".join([category, *(f"  {node_help.type:{width}}  {node_help.description}" for node_help in nodes)])
        for category, nodes in _build_node_help_by_category(get_node_types().values()).items()
    )


def read_reference_pages(index_path: Path) -> dict[Path, str]:
    """Return the text of each page that the index links to, in its order. docs/nodes.md has them in docs/nodes."""
    links = re.findall(rf"\]\(({re.escape(index_path.stem)}/[\w-]+\.md)", index_path.read_text(encoding="utf-8"))
    paths = dict.fromkeys(index_path.parent / link for link in links)
    return {path: path.read_text(encoding="utf-8") for path in paths}


def regenerate_reference_page_texts(pages: Mapping[Path, str]) -> dict[Path, str]:
    """Regenerate the section under each node heading of `pages`. Shared parameters are listed once, then linked."""
    listed_parameters: dict[str, list[ParameterHelp]] = {}
    path_by_type: dict[str, Path] = {}

    def format_section(path: Path, heading: re.Match[str]) -> str:
        node_help = build_node_help(get_node_type(heading[1]))
        # The pages do not show `advanced`, so it must not distinguish two parameters.
        parameters = [parameter._replace(advanced=False) for parameter in node_help.parameters]
        common = {
            other: [parameter for parameter in parameters if parameter in other_parameters]
            for other, other_parameters in listed_parameters.items()
        }
        similar_type = max(common, key=lambda other: len(common[other]), default="")
        shared = common[similar_type] if len(common.get(similar_type, ())) >= _MIN_SHARED_PARAMETERS else []
        listed_parameters[node_help.type] = [parameter for parameter in parameters if parameter not in shared]
        path_by_type[node_help.type] = path
        similar_path = path_by_type.get(similar_type, path)
        link = f"[{similar_type}]({'' if similar_path == path else similar_path.name}#{similar_type})"
        return _format_node_help_as_markdown(node_help, listed_parameters[node_help.type], shared, link)

    return {path: _SECTION.sub(partial(format_section, path), text) for path, text in pages.items()}


def _build_node_help_by_category(node_classes: Iterable[type[Node]]) -> dict[str, list[NodeHelp]]:
    categories: dict[str, list[NodeHelp]] = {}
    for node_help in map(build_node_help, node_classes):
        categories.setdefault(node_help.category, []).append(node_help)
    return categories


def _format_node_help_as_text(node_help: NodeHelp) -> str:
    lines = [f"{node_help.type}: {node_help.title}", node_help.description, ""]
    lines += [tr("Inputs:  {ports}", ports=node_help.inputs), tr("Outputs: {ports}", ports=node_help.outputs)]
    for parameter in node_help.parameters:
        lines += [
            "",
            f"{parameter.name} = {parameter.default}",
            f"  {parameter.label}. {parameter.explanation}".rstrip(),
        ]
    return "\n".join(lines)


def _format_node_help_as_markdown(
    node_help: NodeHelp, own_parameters: list[ParameterHelp], shared: list[ParameterHelp], shared_link: str
) -> str:
    summary = f"Inputs: {node_help.inputs}. Outputs: {node_help.outputs}."  # not translated
    if node_help.aliases:
        summary += f" Also found as: {', '.join(node_help.aliases)}."  # not translated
    lines = [
        f"## {node_help.type}",
        "",
        f"**{node_help.title}.** {_escape_markdown(node_help.description)}<br>{summary}",
    ]
    if shared:
        names = ", ".join(f"`{parameter.name}`" for parameter in shared)
        lines.append(f"<br>Parameters as in {shared_link}: {names}.")  # not translated
    if own_parameters:
        lines += ["", "| Parameter | In the window | Default | Meaning |"]  # not translated
        lines.append("| --- | --- | --- | --- |")
    for name, label, default, explanation, _ in own_parameters:
        lines.append(f"| `{name}` | {_escape_markdown(label)} | `{default}` | {_escape_markdown(explanation)} |")
    return "\n".join(lines) + "\n"


def _escape_markdown(text: str) -> str:
    return text.translate({ord(char): f"\\{char}" for char in "|<*"})


if __name__ == "__main__":
    for page_path, page_text in regenerate_reference_page_texts(read_reference_pages(Path(sys.argv[1]))).items():
        page_path.write_text(page_text, encoding="utf-8", newline="\n")
