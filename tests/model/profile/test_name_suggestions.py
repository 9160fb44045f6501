import numpy as np
import pytest

from flowtool import node
from flowtool.model.profile import Profile
from tests.tables import make_table


def suggest_names(segments, **columns):
    return [segment.suggested_name for segment in Profile.of(make_table(**columns, cluster=segments)).segments]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("Annual Income (k$)", (20, 90), ["Low annual income", "High annual income"]),
        ("CASH_ADVANCE", (20, 90), ["Low cash advance", "High cash advance"]),
        ("NumWebPurchases", (2, 9), ["Fewer web purchases", "More web purchases"]),
        ("Year_Birth", (1950, 1990), ["Older", "Younger"]),
        ("PaperlessBilling", ("No", "Yes"), ["No paperless billing", "Paperless billing"]),
        ("Contract", ("Month-to-month", "Two year"), ["Month-to-month", "Two year"]),
        ("risk", ("high", "low"), ["Risk high", "Risk low"]),
        ("Channel", (1, 2), ["Channel 1", "Channel 2"]),
        ("rating", (np.nan, 4), ["Rating missing", "Near average"]),
    ],
)
def test_name_is_made_of_traits(name, values, expected):
    assert suggest_names(np.repeat(["a", "b"], 30), **{name: np.repeat(values, 30)}) == expected


def test_second_trait_separates_segments_that_share_the_first():
    names = suggest_names(
        np.repeat(list("abcd"), 30), income=np.repeat([9, 9, 3, 3], 30), age=np.repeat([60, 20] * 2, 30)
    )
    assert names == ["High income, older", "High income, younger", "Low income, older", "Low income, younger"]


def test_trait_goes_to_the_segment_in_which_it_is_strongest():
    spend, visits = np.repeat([1, 60, 100], [120, 30, 30]), np.repeat([2, 9, 2], [120, 30, 30])
    names = suggest_names(np.repeat(list("abc"), [120, 30, 30]), spend=spend, visits=visits, debt=spend == 60)
    assert "spend" not in names[1] and names[2].startswith("High spend")


def test_names_differ_from_each_other_and_from_existing_names():
    names = suggest_names(np.repeat(["a", "b", "near average 2", "noise"], 4), x=[1, 5] * 8)
    assert names == ["Near average", "Near average 3", "Near average 4", ""]


def test_suggestions_can_be_passed_to_the_clusterer(customers):
    suggestions = Profile.of(node("kmeans", k=6)(data=customers).data).suggested_names
    renamed = Profile.of(node("kmeans", k=6, names=suggestions)(data=customers).data)
    assert [(s.name, s.suggested_name) for s in renamed.segments] == [(name, name) for name in suggestions.values()]
    assert len(set(suggestions.values())) == 6 and renamed.suggested_names == {}
