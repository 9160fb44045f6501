"""The Segments tab: a card for each segment, then the heat map and the rules."""

from contextlib import suppress
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QApplication, QHBoxLayout, QScrollArea, QToolButton, QVBoxLayout, QWidget

from flowtool.charts.segments import SegmentProfileChart
from flowtool.data import CLUSTER_COLUMN, Block, Table
from flowtool.engine import Cancelled
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model import profile
from flowtool.model.clustering.fitted import validate_cluster_names
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.results.chart_canvas import ChartCanvas
from flowtool.ui.results.segments.grid import CardGrid
from flowtool.ui.results.segments.heat_map import HeatMap
from flowtool.ui.results.segments.measure_bar import MeasureBar
from flowtool.ui.results.segments.rule_list import RuleList
from flowtool.ui.style.icons import get_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import MessageBanner, create_label, create_scaled_font, format_tooltip
from flowtool.utils.parallel import ProgressCallback
lazy from flowtool.ui.results.table_search_and_tsv import format_tsv

_MARGIN = 8
_SIDE_WIDTH = 50
"""The width taken by the margins, the scroll bar and the toolbar."""


class SegmentProfileView(QWidget):
    rename_requested = Signal(object)
    """Emitted with (displayed table, new names by segment number)."""
    params_requested = Signal(object)
    """Emitted with the measures chosen for a Segment Profile node's chart, as values of its parameters."""
    segments_selected = Signal(object)
    """Emitted with a tuple of the segment numbers that the user has selected."""

    def __init__(self) -> None:
        super().__init__()
        self.chart: SegmentProfileChart | None = None
        self._source: Table | SegmentProfileChart | None = None
        self._selected_segments: tuple[int, ...] = ()
        self._selected_row_ids: NDArray[np.int64] | None = None
        self._profile_worker = BackgroundWorker(self)
        self._count_worker = BackgroundWorker(self)
        self._applied_theme: object = None
        self._measure_options: dict[str, str | None] = {}
        """The measures chosen for a plain table, which has no node parameters to store them."""
        self.measure_bar = MeasureBar()
        self.headline_label = create_label()
        self.card_grid = CardGrid()
        self.heat_map = HeatMap()
        self.rule_list = RuleList()
        self.banner = MessageBanner()
        self.message_label = create_label(style="muted")
        self.message_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._heat_map_notes = create_label(style="muted", font_scale=0.92)
        self._rule_notes = create_label(style="muted", font_scale=0.92)
        self._heat_map_title = create_label(tr("How the segments differ"))
        self._rule_title = create_label(tr("Rules"))
        for title in self._heat_map_title, self._rule_title:
            title.setFont(create_scaled_font(1.08, bold=True))
            title.setContentsMargins(0, 10, 0, 0)
        self._export_canvas = ChartCanvas()
        self._export_canvas.setParent(self)
        self._export_canvas.hide()

        self._scroll_area = QScrollArea(widgetResizable=True)
        self._scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll_area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self._scroll_area.setWidget(self._create_page())
        self._scroll_area.verticalScrollBar().valueChanged.connect(lambda: self.heat_map.update())
        self._button_icon_names: dict[QToolButton, str] = {}
        self._content = QWidget()
        row = QHBoxLayout(self._content)
        row.setContentsMargins(0, 0, 2, 0)
        row.setSpacing(0)
        row.addWidget(self._scroll_area, 1)
        row.addLayout(self._create_side_toolbar())
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget, stretch in (self.message_label, 1), (self._content, 1), (self.banner, 0):
            layout.addWidget(widget, stretch)
        self._content.hide()
        self.card_grid.card_clicked.connect(lambda request: self._on_card_clicked(*request))
        self.card_grid.rename_requested.connect(lambda request: self._validate_and_request_rename(dict([request])))
        self.measure_bar.suggestions_accepted.connect(self._accept_suggested_names)
        self.measure_bar.measures_changed.connect(self._on_measures_changed)

    def _create_page(self) -> QWidget:
        page = QWidget()
        page.setObjectName("segments")
        layout = QVBoxLayout(page)
        layout.setContentsMargins(_MARGIN, 4, 2, 2 * _MARGIN)
        layout.setSpacing(4)
        sections = (
            self._heat_map_title,
            self.heat_map,
            self._heat_map_notes,
            self._rule_title,
            self.rule_list,
            self._rule_notes,
        )
        for widget in self.measure_bar, self.headline_label, self.card_grid, *sections:
            layout.addWidget(widget)
        layout.addStretch()
        return page

    def _create_side_toolbar(self) -> QVBoxLayout:
        """Create a vertical toolbar, since the dock has more width than height to spare."""
        toolbar = QVBoxLayout()
        toolbar.setContentsMargins(0, 6, 0, 6)
        toolbar.setSpacing(2)
        for icon_name, text, callback in (
            ("card-account-details-outline", tr("Go to the cards"), partial(self.scroll_to_section, self.card_grid)),
            ("view-grid-outline", tr("Go to the heat map"), partial(self.scroll_to_section, self._heat_map_title)),
            ("source-branch", tr("Go to the rules"), partial(self.scroll_to_section, self._rule_title)),
            ("content-copy", tr("Copy as spreadsheet cells"), self.copy_profile_as_tsv),
            ("content-save-outline", tr("Save as PNG, SVG or PDF"), self._export_canvas.export_chart),
        ):
            button = QToolButton()
            button.setToolTip(format_tooltip(text))
            button.setAccessibleName(text)
            button.clicked.connect(lambda _=False, callback=callback: callback())
            self._button_icon_names[button] = icon_name
            toolbar.addWidget(button)
        toolbar.insertStretch(3)
        return toolbar

    def set_content(self, content: Table | SegmentProfileChart) -> None:
        self._source = content
        self.banner.show_message("")
        if isinstance(content, SegmentProfileChart):
            self._selected_segments = content.selected
            self._show_chart(content, content)
            return
        # Keep the old cards while computing only if they describe the same rows.
        if self.chart is None or self.chart.table.lineage_id != content.lineage_id:
            self._show_message(tr("Describing the segments…"))

        options = self._measure_options

        def check_canceled(fraction: float | None = None, text: str = "") -> None:
            if self._source is not content or self._measure_options is not options:
                raise Cancelled

        self._profile_worker.submit_catching_errors(
            partial(_build_chart, content, options, check_canceled), partial(self._show_chart, content)
        )

    def _on_measures_changed(self, options: dict[str, str | None]) -> None:
        if isinstance(self._source, Table):
            self._measure_options = self.measure_bar.filter_options_matching_combos(self._measure_options) | options
            self.set_content(self._source)
        else:
            self.params_requested.emit(options)

    def set_selected_segments(self, numbers: tuple[int, ...]) -> None:
        self._selected_segments = tuple(numbers)
        self.card_grid.set_selected_segments(numbers)
        self._update_selected_counts()

    def set_selected_rows(self, row_ids: NDArray[np.int64] | None) -> None:
        """Show on each card how many of `row_ids`, selected in another view, it contains. None clears the counts."""
        self._selected_row_ids = row_ids
        self._update_selected_counts()

    def _show_message(self, text: str) -> None:
        self.chart = None
        self.message_label.setText(text)
        self._content.hide()
        self.message_label.show()

    def _show_chart(self, content: Table | SegmentProfileChart, chart: SegmentProfileChart | FlowtoolError) -> None:
        if content is not self._source:
            return
        if isinstance(chart, FlowtoolError):
            self._show_message(str(chart))
            return
        if self.chart is None or self.chart.table.lineage_id != chart.table.lineage_id:
            self.scroll_to_section(self.card_grid)
        self.chart, segment_profile = chart, chart.profile
        self._export_canvas.set_chart(chart)
        is_editable = segment_profile.column.name == CLUSTER_COLUMN
        self.measure_bar.set_profile(segment_profile, is_editable)
        self.headline_label.setText(segment_profile.headline)
        self.headline_label.setVisible(bool(segment_profile.headline))
        self._update_viewport_height()
        self.card_grid.set_profile(segment_profile, is_editable)
        self.heat_map.set_profile(segment_profile)
        self.rule_list.set_profile(segment_profile)
        self._heat_map_notes.setText(" ".join(segment_profile.heatmap_notes))
        self._rule_notes.setText(" ".join(segment_profile.rules.notes))
        for widget in self._heat_map_title, self.heat_map:
            widget.setVisible(bool(segment_profile.heatmap_rows))
        self.set_selected_segments(self._selected_segments)
        self.message_label.hide()
        self._content.show()

    def _on_card_clicked(self, number: int, extend: bool) -> None:
        single = set() if self._selected_segments == (number,) else {number}
        self.set_selected_segments(tuple(sorted({*self._selected_segments} ^ {number} if extend else single)))
        self.segments_selected.emit(self._selected_segments)

    def _accept_suggested_names(self) -> None:
        if self.chart:
            segments = self.chart.profile.segments
            self._validate_and_request_rename(
                {
                    segment.index: segment.suggested_name_if_unnamed
                    for segment in segments
                    if segment.suggested_name_if_unnamed
                }
            )

    def _validate_and_request_rename(self, names: dict[int, str]) -> None:
        if self.chart is None:
            return
        other_names = [
            segment.name
            for segment in self.chart.profile.segments
            if not segment.is_noise and segment.index not in names
        ]
        try:
            validate_cluster_names([*other_names, *names.values()])
        except FlowtoolError as error:
            self.banner.show_message(str(error), "warning")
            for card in self.card_grid.cards:
                card.revert_name_unless_editing()
            return
        self.banner.show_message("")
        self.rename_requested.emit((self.chart.table, names))

    def _update_selected_counts(self) -> None:
        chart, row_ids = self.chart, self._selected_row_ids

        def show_counts(counts: NDArray[np.intp] | None) -> None:
            if self.chart is chart and self._selected_row_ids is row_ids:
                for card in self.card_grid.cards:
                    card.set_selected_row_count(
                        0 if counts is None or card.is_selected else int(counts[card.segment.index])
                    )

        if chart is None or row_ids is None:
            show_counts(None)
        else:
            self._count_worker.submit(lambda: _count_rows_by_segment(chart, row_ids), show_counts)

    def scroll_to_section(self, widget: QWidget) -> None:
        self._scroll_area.verticalScrollBar().setValue(0 if widget is self.card_grid else widget.y())

    def copy_profile_as_tsv(self) -> None:
        if self.chart:
            table = self.chart.profile.to_table()
            values = [table.cells(name) for name in table.schema.names]
            QApplication.clipboard().setText(format_tsv(list(table.schema), values, include_header=True))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_viewport_height()

    def _update_viewport_height(self) -> None:
        label = self.headline_label
        headline_height = label.heightForWidth(self.width() - _SIDE_WIDTH) + 4 if label.text() else 0
        controls_height = self.measure_bar.sizeHint().height() + headline_height
        self.card_grid.set_viewport_height(self.height() - controls_height - 2 * _MARGIN)

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.StyleChange) and self._applied_theme is not get_theme():
            theme = self._applied_theme = get_theme()
            self._content.setStyleSheet(  # not translated
                f"#segments, QScrollArea {{ background: {theme.surface}; }}"
                "QLineEdit { background: transparent; color: transparent; border-color: transparent; }"
                "QLineEdit { padding: 0 1px; min-height: 0; }"
                f"QLineEdit:hover {{ border-color: {theme.border}; }}"
                f"QLineEdit:focus {{ background: {theme.surface}; color: {theme.text}; border-color: {theme.accent}; }}"
                "QToolButton { padding: 3px; }"
            )
            for button, icon_name in self._button_icon_names.items():
                button.setIcon(get_icon(icon_name, theme.muted))
        return super().event(event)


def _build_chart(table: Table, options: dict[str, Any], progress_callback: ProgressCallback) -> SegmentProfileChart:
    """Profile `table` with the measures in `options`, or without them if they were chosen for other columns."""
    if any(options.values()):
        with suppress(FlowtoolError):
            return SegmentProfileChart(table, profile.Profile.of(table, None, progress_callback, **options))
    return SegmentProfileChart.from_table(table, progress_callback=progress_callback)


def _count_rows_by_segment(chart: SegmentProfileChart, row_ids: NDArray[np.int64]) -> NDArray[np.intp]:
    """Count the rows of `row_ids` in each segment."""
    segmented = profile.SegmentedTable.from_table(chart.table, chart.profile.column.name)

    name, label_count = segmented.column.name, len(segmented.column.labels)

    def count_block(block: Block) -> NDArray[np.intp]:
        codes = block.cells[name][np.isin(block.row_ids, row_ids)]
        return np.bincount(codes[codes >= 0], minlength=label_count)

    return reduce(np.add, segmented.table.map(count_block))
