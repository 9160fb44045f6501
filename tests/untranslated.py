"""Finds string literals that read like English but bypass translation."""

import ast
import re

from tests.catalog import KEYWORDS, ROOT, get_callee_name, is_string, iter_declared_texts

EXEMPTION = "# not translated"
"""Marks a statement, or in the first column a whole file, whose text is not for users or belongs to a file format."""

_DECLARATIONS = {"param", "Info", "File", "Columns", "NewType", "compile", "format_setting"}
_PROSE = re.compile(
    r"\b[A-Za-z][a-z]+[,.:;]? [a-z{]+\b|\} [a-z]{2,}\b|\b[a-z]{2,}:? \{|^[A-Z][a-z]+(?: [A-Z][a-z]+)*[.…:]?$"
)


def find_untranslated_texts():
    """Yield "path:line: text" for each."""
    declared_texts = set(iter_declared_texts())
    for path in (path for package in ("flowtool", "nodes") for path in sorted((ROOT / package).rglob("*.py"))):
        source, name = path.read_text(encoding="utf-8"), path.relative_to(ROOT).as_posix()
        if not re.search(f"^{EXEMPTION}", source, re.MULTILINE):
            allowed = (
                declared_texts
                if name.startswith(("nodes/", "flowtool/cli/")) or path.stem == "loader_options"
                else set()
            )
            for line, text in _iter_prose(ast.parse(source), source.splitlines()):
                if text not in allowed:
                    yield f"{name}:{line}: {text}"


def _iter_prose(node, lines):
    is_simple_statement = isinstance(node, ast.stmt) and not hasattr(node, "body")
    if is_simple_statement and any(EXEMPTION in line for line in lines[node.lineno - 1 : node.end_lineno]):
        return
    if (isinstance(node, ast.Expr) and is_string(node.value)) or get_callee_name(node) in _DECLARATIONS:
        return
    if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
        return
    if isinstance(node, ast.JoinedStr) or is_string(node):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        text = "".join(part.value if is_string(part) else "{x}" for part in parts)
        if _PROSE.search(text) and EXEMPTION not in lines[node.lineno - 1]:
            yield node.lineno, text
        children = [part.value for part in parts if isinstance(part, ast.FormattedValue)]
    else:
        templates = filter(is_string, node.args) if get_callee_name(node) in KEYWORDS else []
        skipped = {getattr(node, "annotation", None), getattr(node, "returns", None), *templates}
        children = [child for child in ast.iter_child_nodes(node) if child not in skipped]
    for child in children:
        yield from _iter_prose(child, lines)
