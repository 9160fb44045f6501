"""The side pane that explains why a row got its segment or its prediction."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QPlainTextEdit, QVBoxLayout, QWidget

from flowtool.data import CLUSTER_COLUMN, ColumnType, Table
from flowtool.engine import Cancelled
from flowtool.evaluation import supervised
from flowtool.language import format_number, tr
from flowtool.model import profile
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.results.toolbar import ToolButton
from flowtool.ui.widgets import create_label

_MAX_EXPLAINED_MODELS = 5


class RowExplanationPane(QWidget):
    closed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._request: tuple[Table, int] | None = None
        self._worker = BackgroundWorker(self)
        self.title_label = create_label(style="title")
        self.text_edit = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.text_edit.setAccessibleName(tr("Why the row is in its segment"))
        self.text_edit.document().setDocumentMargin(0)
        header = QHBoxLayout()
        header.addWidget(self.title_label, 1)
        header.addWidget(ToolButton(tr("Close"), tr("Close the explanation."), self.dismiss, "close"))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(10, 0, 4, 2)
        layout.setSpacing(0)
        layout.addLayout(header)
        layout.addWidget(self.text_edit, 1)
        self.setMaximumWidth(280)
        self.hide()

    def explain_row(self, table: Table, row: int) -> bool:
        """Compute and show the explanation of `row` in the background.

        Return False if `table` has neither clusters nor the predictions of a model.
        """
        prediction_columns = supervised.find_prediction_columns(table)[:_MAX_EXPLAINED_MODELS]
        has_clusters = table.schema.has_column(CLUSTER_COLUMN, ColumnType.NOMINAL)
        if not (prediction_columns or has_clusters):
            return False

        def cancel_if_replaced(fraction: float | None = None, text: str = "") -> None:
            if self._request is not request:
                raise Cancelled

        def explain() -> str:
            predictions = [
                supervised.explain_prediction(table, row, c.name, cancel_if_replaced) for c in prediction_columns
            ]
            return "\n\n".join(map(str, [*predictions, *([profile.why(table, row)] if has_clusters else [])]))

        def on_result(explanation: object) -> None:
            if self._request is request:
                number = format_number(row + 1)
                self.title_label.setText(
                    tr("Row {number}: why this prediction?", number=number)
                    if prediction_columns
                    else tr("Why is row {number} here?", number=number)
                )
                self.text_edit.setPlainText(str(explanation))
                self.show()

        request = self._request = table, row
        self._worker.submit_catching_errors(explain, on_result)
        return True

    def dismiss(self) -> None:
        self._request = None
        self.hide()
        self.closed.emit()
