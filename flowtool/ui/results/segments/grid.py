"""A grid of segment cards, with as many columns as fit."""

import math
from collections.abc import Collection

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from flowtool.model import profile
from flowtool.ui.results.segments.card import SegmentCard
from flowtool.ui.results.segments.painting import TextStyle

_SPACING = 8
_MIN_FEATURES = 3
_MAX_FEATURES = 6


class CardGrid(QWidget):
    card_clicked = Signal(object)
    rename_requested = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.cards: list[SegmentCard] = []
        self._viewport_height = 0

    def set_profile(self, segment_profile: profile.Profile, editable: bool) -> None:
        """Display the segments. Existing cards are reused, so that a name being edited survives a rerun."""
        segments = segment_profile.displayed_segments
        for card in self.cards[len(segments) :]:
            card.hide()
            card.deleteLater()
        del self.cards[len(segments) :]
        for segment in segments[len(self.cards) :]:
            card = SegmentCard(self, segment)
            card.clicked.connect(self.card_clicked)
            card.rename_requested.connect(self.rename_requested)
            card.show()
            self.cards.append(card)
        for card, segment in zip(self.cards, segments, strict=True):
            card.set_segment(segment, segment_profile, editable)
        self._layout_cards()

    def set_selected_segments(self, numbers: Collection[int]) -> None:
        for card in self.cards:
            card.is_selected = card.segment.index in numbers
            card.update()

    def set_viewport_height(self, height: int) -> None:
        self._viewport_height = height
        self._layout_cards()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._layout_cards()

    def _layout_cards(self) -> None:
        if not self.cards:
            return
        min_width = TextStyle().measure_width("x" * 33)
        max_columns = max(1, int((self.width() + _SPACING) / (min_width + _SPACING)))
        row_count = math.ceil(len(self.cards) / max_columns)
        column_count = math.ceil(len(self.cards) / row_count)
        width = min((self.width() + _SPACING) / column_count - _SPACING, 2 * min_width)
        rows = [self.cards[start : start + column_count] for start in range(0, len(self.cards), column_count)]
        sentence_heights = [max(card.measure_sentence_height(int(width)) for card in row) for row in rows]

        def compute_heights(max_features: int, expanded: bool) -> list[int]:
            counts = (min(max_features, max(len(card.segment.card_features) for card in row)) for row in rows)
            row_specs = zip(rows, sentence_heights, counts, strict=True)
            return [
                max(
                    card.apply_row_layout_and_get_height(height, count, expanded, _has_any_suggested_name(row))
                    for card in row
                )
                for row, height, count in row_specs
            ]

        # Use the most detailed variant for which two rows of cards fit the viewport.
        for variant in (_MAX_FEATURES, True), (4, True), (4, False), (_MIN_FEATURES, False):
            row_heights = compute_heights(*variant)
            if sum(row_heights[:2]) + _SPACING <= self._viewport_height:
                break
        top = 0
        for row, height in zip(rows, row_heights, strict=True):
            for column, card in enumerate(row):
                card.setGeometry(round(column * (width + _SPACING)), top, int(width), height)
            top += height + _SPACING
        self.setFixedHeight(top - _SPACING)


def _has_any_suggested_name(cards: list[SegmentCard]) -> bool:
    return any(card.suggestion_button.name for card in cards)
