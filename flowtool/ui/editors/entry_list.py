"""Base classes for editing a list of entries, with one card for each entry."""

from collections.abc import Sequence
from typing import Any, ClassVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QBoxLayout, QFrame, QGridLayout, QPushButton

from flowtool.data import Schema
from flowtool.engine import Parameter
from flowtool.language import tr
from flowtool.ui.editors.base import ParameterEditor
from flowtool.ui.style.icons import create_icon_button, get_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import move_in_tab_order


class EntryCard(QFrame):
    """The editor of one entry. Grid columns 0 and 1 are for its fields, and column 2 has the Remove button."""

    edited = Signal(object)
    """Emitted with the changed entry, or None to remove it."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("entry")
        self.grid = QGridLayout(self)
        self.grid.setContentsMargins(5, 5, 3, 5)
        self.grid.setSpacing(4)
        self.remove_button = create_icon_button("close", tr("Remove"))
        self.remove_button.clicked.connect(lambda: self.edited.emit(None))
        self.grid.addWidget(self.remove_button, 0, 2)

    def set_entry(self, entry: Any, schema: Schema | None) -> None:
        raise NotImplementedError


class EntryListEditor(ParameterEditor):
    allows_inline_label = False
    card_class: ClassVar[type[EntryCard]]
    add_button_text: ClassVar[str]

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self.box_layout.setDirection(QBoxLayout.Direction.TopToBottom)
        self.cards: list[EntryCard] = []
        self._entries: Sequence[Any] = ()
        self._schema: Schema | None = None
        self.add_button = QPushButton(get_icon("plus", get_theme().wire), tr(self.add_button_text))
        self.add_button.clicked.connect(self._add_entry)
        self.add_widget(self.add_button)

    def create_entry(self, entries: Sequence[Any], schema: Schema) -> Any:
        raise NotImplementedError

    def _add_entry(self) -> None:
        if self._schema:
            self.edited.emit([*self._entries, self.create_entry(self._entries, self._schema)])

    def _on_card_edited(self, entry: Any) -> None:
        # A card that was just removed can still emit `edited` when it loses the focus.
        if (card := self.sender()) in self.cards:
            index = self.cards.index(card)
            self.edited.emit([*self._entries[:index], *([entry] if entry else []), *self._entries[index + 1 :]])

    def set_value(self, value: Sequence[Any], schema: Schema | None) -> None:
        self.add_button.setEnabled(bool(schema))
        self.add_button.setToolTip("" if schema else tr("The columns are available once there is input data."))
        if (value, schema) == (self._entries, self._schema):
            return
        self._entries, self._schema = value, schema
        while len(self.cards) > len(value):
            removed_card = self.cards.pop()
            removed_card.hide()
            removed_card.deleteLater()
        while len(self.cards) < len(value):
            self.cards.append(self.card_class())
            self.cards[-1].edited.connect(self._on_card_edited)
            self.box_layout.insertWidget(len(self.cards) - 1, self.cards[-1])
            # Qt can only move a widget after another, so move the card after the button, and the button after it.
            self.setTabOrder(move_in_tab_order(self.cards[-1], self.add_button), self.add_button)
        for card, entry in zip(self.cards, value, strict=True):
            card.set_entry(entry, schema)
