"""Non-modal notifications above the canvas, which stay until dismissed. They share one row."""

from collections.abc import Callable, Hashable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QToolButton, QVBoxLayout, QWidget

from flowtool.language import tr
from flowtool.ui.style.icons import create_icon_button, get_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import create_label, escape_menu_text, notify_screen_reader, with_object_name

_MAX_TEXT_LENGTH = 300


class Notification(QFrame):
    """A message with a button for each of `actions`, which maps button texts to callbacks."""

    def __init__(self, text: str, actions: Mapping[str, Callable[[], object]], icon_name: str) -> None:
        super().__init__()
        self.setObjectName("notification")
        self.text = text
        self.buttons = {name: QPushButton(escape_menu_text(name)) for name in actions}
        icon_label = QLabel()
        text_label = create_label(text if len(text) <= _MAX_TEXT_LENGTH else f"{text[:_MAX_TEXT_LENGTH]}…")
        icon_label.setPixmap(get_icon(icon_name, get_theme().warning).pixmap(18))
        text_label.setMinimumWidth(1)
        text_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.close_button = create_icon_button("close", tr("Dismiss"))
        self.is_dismissed = False
        self.next_button = with_object_name(QToolButton(), "link")
        self.next_button.setToolTip(tr("Show the next notification."))
        row = QHBoxLayout(self)
        row.setContentsMargins(10, 2, 4, 2)
        row.addWidget(icon_label)
        row.addWidget(text_label, 1)
        for name, button in self.buttons.items():
            button.clicked.connect(lambda _=False, callback=actions[name]: callback())
            row.addWidget(button)
        row.addWidget(self.next_button)
        row.addWidget(self.close_button)


class NotificationBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._notifications: dict[Hashable, Notification] = {}
        self._current_index = 0
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(0)

    @property
    def visible_notifications(self) -> dict[Hashable, Notification]:
        """The notifications that have not been dismissed. One is shown, with a button that goes to the next."""
        return {key: item for key, item in self._notifications.items() if not item.is_dismissed}

    def _show_at_index(self, index: int) -> None:
        """Show only the notification at `index`, counted from the newest."""
        notifications = [*self.visible_notifications.values()][::-1]
        self._current_index = index % max(1, len(notifications))
        for number, notification in enumerate(notifications, 1):
            notification.next_button.setText(f"{number}/{len(notifications)} ›")
            notification.next_button.setVisible(len(notifications) > 1)
            notification.setVisible(number == self._current_index + 1)

    def _dismiss(self, notification: Notification) -> None:
        notification.is_dismissed = True
        notification.hide()
        self._show_at_index(self._current_index)

    def show_notification(
        self,
        key: Hashable,
        text: str,
        actions: Mapping[str, Callable[[], object]],
        icon_name: str = "alert-outline",
        on_dismiss: Callable[[], object] | None = None,
    ) -> None:
        """Show a notification, replacing the one with the same `key`. It stays dismissed if `text` is unchanged."""
        if key in self._notifications and self._notifications[key].text == text:
            return
        self.remove_notification(key)
        notification = self._notifications[key] = Notification(text, actions, icon_name)
        notification.close_button.clicked.connect(lambda: self._dismiss(notification))
        notification.next_button.clicked.connect(lambda: self._show_at_index(self._current_index + 1))
        if on_dismiss:
            notification.close_button.clicked.connect(on_dismiss)
        self._layout.addWidget(notification)
        self._show_at_index(0)
        notify_screen_reader(notification, text)

    def remove_notification(self, key: Hashable) -> None:
        if notification := self._notifications.pop(key, None):
            notification.hide()
            notification.deleteLater()
            self._show_at_index(0)
