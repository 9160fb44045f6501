from collections.abc import Sequence

from flowtool import prep
from flowtool.data import ColumnType, Table, normalize_nfc
from flowtool.engine import Context, Info, Node, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
from flowtool.model.supervised.class_column import find_class_column
from flowtool.utils.formatting import format_name_list, quote_value
from nodes.filters._class_labels import make_class_column_param


class PickClassValue(Node):
    """Swap one class with the first. The first class wins ties, and Weka treats it as the positive one."""

    info = Info(
        "pick-class-value", "Pick Class Value", "Filters", "order-bool-ascending", ("ClassValuePicker", "SwapValues")
    )

    class_column: str | None = make_class_column_param()
    label: str = param("first", "Class", "Its name, first, last, or its number counted from 1.")

    def run(self, ctx: Context, data: Table) -> Table:
        column = find_class_column(data, self.class_column)
        if column.type != ColumnType.NOMINAL or not column.labels:
            message = tr("The class column {column} has no categories.", column=quote_value(column.name))
            raise FlowtoolError(message, fixes=[Fix(tr("Choose the class column"), focus="class_column")])
        labels, index = list(column.labels), self._find_label_index(column.labels)
        labels[0], labels[index] = labels[index], labels[0]
        ctx.note(tr("The classes are in the order {labels}.", labels=format_name_list(labels)))
        step = prep.EditColumnsStep({column.name: prep.ColumnEdit(label_order=tuple(labels))})
        return data.apply(step, ctx.tick) if index else data

    def _find_label_index(self, labels: Sequence[str]) -> int:
        indices_by_label = {normalize_nfc(label): index for index, label in enumerate(labels)}
        indices_by_position = {"first": 0, "last": len(labels) - 1} | {str(i + 1): i for i in range(len(labels))}
        position = self.label.strip().removeprefix("/").lower()
        index = indices_by_label.get(normalize_nfc(self.label), indices_by_position.get(position))
        if index is None:
            message = tr("There is no class {label}.", label=quote_value(self.label))
            hint = tr("Its categories are {labels}.", labels=format_name_list(labels))
            raise FlowtoolError(f"{message} {hint}", fixes=[Fix(tr("Choose the positive class"), focus="label")])
        return index

    def get_caption(self) -> str:
        return self.label
