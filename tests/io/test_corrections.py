"""The list of corrections, and the advice that each interface derives from their overrides."""

import pytest

from flowtool.cli.loader_options import OPTIONS_BY_PARAMETER
from flowtool.cli.setting_formatters import ParameterAsOptionFormatter, ParameterAsSetOptionFormatter
from flowtool.corrections import Correction, append_override_advice, resolve_overrides
from flowtool.errors import Fix
from flowtool.utils.setting_names import set_setting_formatter

CORRECTION = Correction("Read as numbers.", True, (Fix("Read as labels", {"types": {"unit price": "nominal"}}),))


def test_override_keeps_the_other_columns_of_a_mapping():
    (resolved,) = resolve_overrides([CORRECTION, CORRECTION], {"types": {"age": "numeric"}})
    assert resolved.overrides[0].params == {"types": {"age": "numeric", "unit price": "nominal"}}


def test_correction_is_dropped_when_its_override_is_set():
    assert resolve_overrides([CORRECTION], {"types": {"age": "numeric", "unit price": "nominal"}}) == []


@pytest.mark.parametrize(
    ("formatter", "expected"),
    [
        (None, "types={'unit price': 'nominal'}"),
        (ParameterAsOptionFormatter(OPTIONS_BY_PARAMETER), '--type "unit price=nominal"'),
        (ParameterAsSetOptionFormatter({"types": "load"}), '--set load.types="unit price=nominal"'),
    ],
)
def test_advice_uses_the_syntax_of_the_interface(formatter, expected):
    set_setting_formatter(formatter)
    try:
        messages = append_override_advice(["Other.", CORRECTION.message], [CORRECTION])
    finally:
        set_setting_formatter(None)
    assert messages == ["Other.", f"Read as numbers. [Read as labels: {expected}]"]
