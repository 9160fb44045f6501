"""Nodes after Apply Model see the rows as the model saw them."""

import pandas as pd
import pytest

from flowtool import node
from tests.model.scoring import RECENCY, add_formula, fit_kmeans, get_segments, run_filter, to_table


@pytest.fixture
def fit(shoppers):
    return fit_kmeans(run_filter("standardize", add_formula(to_table(shoppers), "recency", RECENCY)))


@pytest.fixture
def corrected_rows(shoppers):
    """The training rows three months later, with a renamed column and another unit."""
    frame = shoppers.assign(
        last_purchase=shoppers["last_purchase"] + pd.Timedelta(days=90), income=shoppers["income"] / 1024
    )
    rows = run_filter("edit-columns", to_table(frame.rename(columns={"frequency": "n"}), 3), rename={"n": "frequency"})
    return add_formula(rows, "income", "income * 1024")


@pytest.mark.parametrize("values", ["original", "prepared"])
def test_evaluate_measures_what_the_model_used(fit, corrected_rows, values):
    scored = node("apply-model", values=values)(model=fit.model, data=corrected_rows).data
    assert get_segments(scored) == get_segments(fit.data)
    expected = node("evaluate")(data=fit.data).scores.silhouette
    for table in scored, add_formula(scored, "income", "0"):
        assert node("evaluate")(data=table).scores.silhouette == pytest.approx(expected)
    assert node("evaluate")(data=scored, model=fit.model).scores.silhouette == pytest.approx(expected)


def test_report_has_scores_and_drift(fit, corrected_rows, tmp_path):
    scored = fit.model.apply(corrected_rows)
    assert node("save-report", path=tmp_path / "report.html")(data=scored).warnings == ()
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "as they were clustered" in page
    assert "Refitting is not due" in page
