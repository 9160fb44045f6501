import gettext
import shutil
from functools import partial

import pytest
from PySide6.QtCore import QEvent, QSettings

from flowtool import language, store
from flowtool.ui.application.qt_translator import apply_saved_language
from flowtool.ui.background_worker import wait_for_workers
from flowtool.ui.editors import simple
from flowtool.ui.inspector import quick_fixes
from flowtool.ui.main_window import file_actions, notification_sources
from flowtool.ui.main_window.controller import MainController
from flowtool.ui.main_window.window import MainWindow
from flowtool.ui.style.theme import apply_saved_theme
from flowtool.ui.widgets import commit_pending_input
from tests.conftest import skip_unless_ci
from tests.ui.desktop import DesktopDriver, start_virtual_display


@pytest.fixture
def qtbot(qtbot):
    """`qtbot` with a timeout long enough for a loaded machine and the first kernel compilation."""
    qtbot.waitUntil = partial(qtbot.waitUntil, timeout=120_000)
    return qtbot


@pytest.fixture
def dialogs(monkeypatch):
    """Mock dialogs: `answers` and `files` are queues of responses, and `messages` records the displayed text."""

    class MockDialogs:
        def __init__(self):
            self.messages, self.answers, self.files = [], [], []

        def answer_question(self, parent, question, buttons):
            self.messages.append(question)
            return self.answers.pop(0)

    mock = MockDialogs()
    monkeypatch.setattr(file_actions, "show_question_dialog", mock.answer_question)
    for module in file_actions, notification_sources:
        monkeypatch.setattr(
            module, "show_error_dialog", lambda parent, message, details="": mock.messages.append(message)
        )
    for module in file_actions, quick_fixes, simple:
        monkeypatch.setattr(module, "choose_file", lambda *_, **__: mock.files.pop(0))
    return mock


@pytest.fixture
def open_window(qapp, qtbot, tmp_path, dialogs):
    """A function that opens a main window and returns its controller. Settings and autosaves go to `tmp_path`."""
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path))
    qapp.setOrganizationName("flowtool")
    qapp.setApplicationName("flowtool")
    QSettings().setValue("language", "en")
    apply_saved_theme()
    controllers = []

    def create_controller():
        window = MainWindow()
        window.resize(1366, 740)
        window.show()
        controller = MainController(window)
        controller.wait_until_idle = lambda: qtbot.waitUntil(lambda: not controller.run_controller.is_running)
        controller.get_node_states = lambda: {
            node_id: item.status.state.name for node_id, item in controller.scene.node_items.items()
        }
        controllers.append(controller)
        return controller

    yield create_controller
    for controller in controllers:
        if controller.main_window.isVisible():
            commit_pending_input()
            for page in controller.tabs.pages:
                page.document.undo_stack.setClean()
            assert controller.main_window.close()
        controller.main_window.deleteLater()
    assert wait_for_workers(120)
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    QSettings().setValue("language", "en")
    apply_saved_language()
    store.configure(memory="auto", scheduler="")


@pytest.fixture
def controller(open_window):
    return open_window()


@pytest.fixture
def desktop(tmp_path):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        skip_unless_ci("needs Xvfb and xdotool")
    with start_virtual_display() as display:
        driver = DesktopDriver(display, tmp_path)
        yield driver
        driver.kill()


@pytest.fixture
def example_controller(controller, example_path):
    """The controller of a window in which the example flow is open and has run. It shows the fastest tab."""
    controller.file_actions.open_path(example_path)
    controller.results_panel.pane.show_node("kmeans", "Log")
    controller.wait_until_idle()
    return controller


@pytest.fixture
def mock_translations(monkeypatch):
    """A function that replaces the catalogs with `translate(text)` for the rest of the test."""

    def install_translations(translate):
        class MockTranslations(gettext.NullTranslations):
            def gettext(self, message):
                return translate(message)

            def pgettext(self, context, message):
                return translate(message)

        monkeypatch.setattr(language, "_translations", MockTranslations())

    return install_translations
