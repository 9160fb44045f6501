import numpy as np
import pandas as pd
import pytest

from flowtool import FlowtoolError, node
from flowtool.model import FeatureEncoder
from flowtool.model.profile import why
from tests.model.profile.helpers import SPECIAL_NAMES, run_kmeans
from tests.tables import make_table
lazy from flowtool.datasets import generate_bank_customers


@pytest.mark.parametrize(
    ("filters", "params"),
    [
        ((), {"distance": "manhattan"}),
        ((), {"replace_missing": False}),
        (("discretize", "nominal-to-binary"), {"values": "prepared"}),
        (("replace-missing", "standardize", "pca", "normalize"), {}),
        (("pca", "discretize"), {}),
    ],
)
def test_column_contributions_sum_to_margin(filters, params):
    raw = generate_bank_customers(120, missing_fraction=0.2)
    table = run_kmeans(raw, 4, *filters, distances=True, **params).data.split_into_blocks(3)
    frame, power = table.to_pandas(), 1 if "distance" in params else 2
    for row in range(0, 120, 17):
        explanation = why(table, row)
        assert explanation.segment == frame["cluster"][row] != explanation.runner_up
        assert (explanation.distance, explanation.margin) == pytest.approx(
            (frame["distance"][row], frame["margin"][row])
        )
        assert {factor.column for factor in explanation.factors} == set(raw.schema.names) - {"id"}
        difference = explanation.runner_up_distance**power - explanation.distance**power
        assert sum(factor.contribution for factor in explanation.factors) == pytest.approx(difference)


def test_deciding_column_is_reported_in_original_units():
    rng = np.random.default_rng(0)
    table = make_table(noise=rng.random(60), income=np.arange(60) % 2 * 5000 + 1000, size=rng.random(60))
    renamed = node("edit-columns", rename={"income": "pay"})(data=node("normalize")(data=table).data).data
    explanation = why(run_kmeans(renamed, 2, "pca", method="best").data, 1)
    assert "Decided by: pay = 6000" in str(explanation)


def test_non_centroid_model_explanation_omits_deciding_column(customers):
    result = node("em", k=3)(data=customers)
    text = str(why(result.data, 0))
    assert result.model.predictor.explanation in text and "Decided by" not in text and "It belongs" in text


def test_segments_without_model_are_explained():
    table = make_table(x=[0, 2, 10, 8, 6, 1], cluster=pd.Categorical(["a", "a", "b", "b", "noise", None]))
    first = why(table, 0)
    segmented = table.take(np.arange(5))
    encoder = FeatureEncoder.fit(segmented, [table.schema["x"]], scale="balanced")
    x = encoder.space.scale_values(encoder.encode(segmented).blocks[0])[:, 0]
    assert first.runner_up == "b"
    assert (first.distance, first.runner_up_distance) == pytest.approx((x[:2].mean() - x[0], x[2:4].mean() - x[0]))
    assert "not known" in str(first)
    assert 'is noise: it fits no segment.\nThe nearest centroid is that of "b"' in str(why(table, 4))
    assert "has no segment" in str(why(table, 5))
    with pytest.raises(FlowtoolError, match="no row 6"):
        why(table, 6)


def test_explanation_keeps_special_names(special_name_table):
    assert all(text in str(why(special_name_table, 0)) for text in SPECIAL_NAMES)


def test_imputed_label_is_named_in_explanation():
    table = make_table(plan=["basic"] * 6 + ["gold"] * 4 + [None])
    explanation = why(node("kmeans", k=2)(data=table).data, 10)
    assert "Decided by: plan = missing (imputed as basic)" in str(explanation)
