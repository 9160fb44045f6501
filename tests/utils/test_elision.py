from itertools import product

import pytest

from flowtool.utils.elision import DistinctElider

NAME_SETS = [
    ["PURCHASES_FREQUENCY", "PURCHASES_INSTALLMENTS_FREQUENCY", "PURCHASES_TRX", "PURCHASES"],
    [f"amount spent in {a} on products of group {b} before tax" for a, b in product((2023, 2024), "ABC")],
    ["a" * length for length in range(30, 36)],
    ["long name with … inside it", "long name with a word inside it", "long name with\ninside it"],
]


@pytest.mark.parametrize("names", NAME_SETS)
def test_elided_texts_differ_at_all_lengths(names):
    elider, name_by_result = DistinctElider(names), {}
    for name, length in product(names, range(4, 60)):
        result = elider.elide(name, length)
        assert len(result) <= length and result.isprintable()
        assert name_by_result.setdefault(result, name) == name


def test_elision_keeps_the_differing_part():
    names = [f"customer purchases in {month} of the previous fiscal year" for month in ("June", "March")]
    assert [DistinctElider(names).elide(name, 24) for name in names] == [
        "custom…s in June …l year",
        "custom…s in March…l year",
    ]


def test_text_is_elided_and_wrapped_to_a_width():
    elider = DistinctElider(["High income, older", "High income, younger"])
    assert elider.elide_to_width("High income, older", 18, len) == "High income, older"
    assert elider.elide_to_width("High income, older", 11, len) == "High …older"
    assert elider.wrap_to_width("High income, younger", 12, len) == ["High income,", "younger"]
    assert elider.wrap_to_width("High income, younger", 7, len) == ["High", "income,", "younger"]
