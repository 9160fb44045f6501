import pytest
from PySide6.QtCore import QSettings

from flowtool import FlowtoolError, language
from flowtool.ui.application.qt_translator import apply_saved_language
from flowtool.ui.editors.simple import normalize_typed_number


def test_variable_overrides_saved_language_until_user_chooses(controller, monkeypatch):
    monkeypatch.setenv("FLOWTOOL_LANGUAGE", "vi_VN")
    apply_saved_language()
    assert (language.get_language(), QSettings().value("language")) == ("vi", "en")
    controller.set_preference("language", "en")
    assert language.get_language() == "en"


@pytest.mark.parametrize(("code", "decimal", "ambiguous"), [("en", "1.500", "1,500"), ("vi", "1,500", "1.500")])
def test_typed_number_with_possible_thousands_separator_is_rejected(code, decimal, ambiguous):
    language.use(code)
    try:
        assert [float(normalize_typed_number(text)) for text in (decimal, "0,125", "0.125")] == [1.5, 0.125, 0.125]
        with pytest.raises(FlowtoolError, match=f"{decimal}.*1500"):
            normalize_typed_number(ambiguous)
    finally:
        language.use(None)
