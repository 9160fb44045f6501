"""Remove ids, personal data and rare labels from the node settings that a report lists."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from flowtool.data import ColumnType, Table, normalize_nfc
from flowtool.data.redaction import find_private_labels, is_private_column
from flowtool.data.roles.names import is_personal_name
from flowtool.engine import FlowGraph, Node
from flowtool.engine.parameter_types import Condition, ConditionText, FormulaText
from flowtool.expression.tokenizer import FormulaError, tokenize_formula

_PLACEHOLDER = "…"


@dataclass(frozen=True)
class SettingsRedactor:
    """Judges a value by its column in the report's tables, or by the column's name if a filter has dropped it."""

    is_private_by_name: dict[str, bool]
    private_labels: frozenset[str]
    show_ids: bool

    @classmethod
    def from_tables(cls, tables: Iterable[Table], show_ids: bool) -> SettingsRedactor:
        is_private_by_name: dict[str, bool] = {}
        private_labels: set[str] = set()
        for table in (version for final in tables for version in (final.source, final) if version is not None):
            for column in table.schema:
                name = normalize_nfc(column.name)
                is_private = is_private_column(column) or column.type == ColumnType.STRING
                is_private_by_name[name] = is_private or is_private_by_name.get(name, False)
            private_labels.update(*find_private_labels(table, table.schema, show_ids).values())
        return cls(is_private_by_name, frozenset(label.casefold() for label in private_labels), show_ids)

    def redact_flow[T: FlowGraph](self, flow: T) -> T:
        """Return a copy of `flow` that can be described, but not run."""
        nodes = {
            node_id: placed._replace(node=self._redact_node(placed.node)) if isinstance(placed.node, Node) else placed
            for node_id, placed in flow.nodes.items()
        }
        return replace(flow, nodes=nodes)

    def _redact_node(self, node: Node) -> Node:
        changes: dict[str, object] = {}
        for name, parameter in node.parameters.items():
            value = getattr(node, name)
            if parameter.type is Condition:
                changes[name] = tuple(map(self._redact_condition, value))
            elif parameter.type in (FormulaText, ConditionText):
                changes[name] = self._redact_formula(value)
            elif isinstance(value, dict) and all(isinstance(item, dict) for item in value.values()):
                changes[name] = {column: self._redact_label_map(column, labels) for column, labels in value.items()}
            elif name in ("class_label", "positive_class") and value:
                changes[name] = self._redact_value("", value)
        return node.model_copy(update=changes)

    def _is_private_column(self, name: str) -> bool:
        return not self.show_ids and self.is_private_by_name.get(normalize_nfc(name), is_personal_name(name))

    def _redact_value(self, column_name: str, text: str) -> str:
        is_private = self._is_private_column(column_name) or normalize_nfc(text).casefold() in self.private_labels
        return _PLACEHOLDER if is_private else text

    def _redact_condition(self, condition: Condition) -> Condition:
        values = dict.fromkeys(self._redact_value(condition.column, value) for value in condition.values)
        return condition.model_copy(update={"value": tuple(values)})

    def _redact_label_map(self, column_name: str, labels: dict[str, str]) -> dict[str, str]:
        return {
            self._redact_value(column_name, old): self._redact_value(column_name, new) for old, new in labels.items()
        }

    def _redact_formula(self, text: str) -> str:
        """Replace each private label, and every literal of a formula that reads a private column."""
        try:
            tokens = tokenize_formula(text)
        except FormulaError:
            return _PLACEHOLDER
        is_private = any(self._is_private_column(token.content) for token in tokens if token.kind in ("word", "name"))
        for token in reversed(tokens):
            is_private_label = token.kind == "text" and token.content.casefold() in self.private_labels
            if is_private_label or (is_private and token.kind in ("text", "number", "date")):
                text = text[: token.start] + _PLACEHOLDER + text[token.end :]
        return text
