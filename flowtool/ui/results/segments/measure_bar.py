"""The controls above the cards: the class column and its label, the total, and accepting all suggested names."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QLabel, QWidget

from flowtool.data import ColumnType, Role
from flowtool.language import tr
from flowtool.model import profile
from flowtool.ui.results.toolbar import ElidingComboBox, ToolButton
from flowtool.ui.widgets import format_tooltip, with_object_name
from flowtool.utils.elision import DistinctElider

_MAX_COMBO_WIDTH = 190


class MeasureBar(QWidget):
    measures_changed = Signal(object)
    """Emitted with the changed keyword arguments of `Profile.of`, which are also Segment Profile's parameters."""
    suggestions_accepted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.class_combo = _create_combo(tr("Class"), tr("Each card shows this column's rate or mean, and its lift."))
        self.label_combo = _create_combo(tr("Class label"), tr("The label whose rate is shown."))
        self.total_combo = _create_combo(
            tr("Share of"), tr("Each card shows its share of this column's total, such as revenue.")
        )
        self.accept_button = ToolButton(
            tr("Use suggested names"),
            tr("Give each unnamed segment the name that its card suggests."),
            lambda: self.suggestions_accepted.emit(),
            "lightbulb-outline",
        )
        self.accept_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(6)
        layout.addWidget(with_object_name(QLabel(tr("Class")), "muted"))
        layout.addWidget(self.class_combo, 3)
        layout.addWidget(self.label_combo, 2)
        layout.addSpacing(6)
        layout.addWidget(with_object_name(QLabel(tr("Share of")), "muted"))
        layout.addWidget(self.total_combo, 3)
        layout.addStretch(1)
        layout.addWidget(self.accept_button)
        self.class_combo.activated.connect(lambda: self._emit_class_column_and_label(None))
        self.label_combo.activated.connect(lambda: self._emit_class_column_and_label(self.label_combo.current_value))
        self.total_combo.activated.connect(
            lambda: self.measures_changed.emit({"total_column": self.total_combo.current_value})
        )

    def set_profile(self, segment_profile: profile.Profile, is_editable: bool) -> None:
        class_measure, total_measure = segment_profile.class_measure, segment_profile.total_measure
        statistics = [stats for stats in segment_profile.column_statistics if stats.non_missing_weights.any()]
        class_columns = [stats.column for stats in statistics if stats.column.type in profile.CLASS_TYPES]
        none_option = [(None, tr("Nothing"))]
        # None selects the column with the class role, so with such a column it cannot mean "nothing".
        has_class_role = any(column.role == Role.CLASS for column in class_columns)
        self.class_combo.set_options(
            [
                *none_option * (not has_class_role),
                *_build_elided_combo_options([column.name for column in class_columns]),
            ],
            class_measure.statistics.column.name if class_measure else None,
        )
        has_labels = bool(class_measure and class_measure.labels)
        self.label_combo.setVisible(has_labels)
        if class_measure and has_labels:
            self.label_combo.set_options(_build_elided_combo_options(class_measure.labels), class_measure.label)
        numeric_names = [stats.column.name for stats in statistics if stats.column.type == ColumnType.NUMERIC]
        self.total_combo.set_options(
            [*none_option, *_build_elided_combo_options(numeric_names)],
            total_measure.statistics.column.name if total_measure else None,
        )
        self.accept_button.setVisible(
            is_editable and any(s.suggested_name_if_unnamed for s in segment_profile.displayed_segments)
        )

    def filter_options_matching_combos(self, options: dict[str, str | None]) -> dict[str, str | None]:
        """Return those of `options` that the controls show, dropping any that were chosen for another table."""
        combos = {"class_column": self.class_combo, "class_label": self.label_combo, "total_column": self.total_combo}
        return {
            name: value
            for name, value in options.items()
            if not combos[name].isHidden() and combos[name].current_value == value
        }

    def _emit_class_column_and_label(self, label: object) -> None:
        self.measures_changed.emit({"class_column": self.class_combo.current_value, "class_label": label})


def _create_combo(name: str, hint: str) -> ElidingComboBox:
    combo = ElidingComboBox()
    combo.setAccessibleName(name)
    combo.setToolTip(format_tooltip(hint))
    combo.setMaximumWidth(_MAX_COMBO_WIDTH)
    return combo


def _build_elided_combo_options(values: Sequence[str]) -> list[tuple[object, str]]:
    elider = DistinctElider(values)
    return [(value, elider.elide(value, 60)) for value in values]
