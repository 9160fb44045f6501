import numpy as np
import pandas as pd
import pytest

from flowtool import node
from tests.model.test_model_file import apply_steps

TRANSFORM_STEPS = [
    ("replace-missing", {}),
    ("discretize", {"columns": ["age"]}),
    ("nominal-to-binary", {}),
    ("standardize", {}),
]


def cluster_to_frame(table, chain, **params):
    return node("kmeans", method="classic", **params)(data=apply_steps(table, chain)).data.to_pandas()


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize("final_steps", [[], [("pca", {})], [("pca", {}), ("remove-columns", {"columns": ["PC1"]})]])
def test_output_has_original_values_and_cluster_column(customers, final_steps, blocks):
    frame = cluster_to_frame(customers.split_into_blocks(blocks), [*TRANSFORM_STEPS, *final_steps])
    pd.testing.assert_frame_equal(frame.drop(columns="cluster"), customers.to_pandas())


def test_prepared_option_outputs_transformed_values(customers):
    frame = cluster_to_frame(customers, TRANSFORM_STEPS, values="prepared")
    pd.testing.assert_frame_equal(frame.drop(columns="cluster"), apply_steps(customers, TRANSFORM_STEPS).to_pandas())
    assert frame["cluster"].equals(cluster_to_frame(customers, TRANSFORM_STEPS)["cluster"])


def test_removals_edits_formulas_and_row_filters_are_not_reverted(customers):
    frame = cluster_to_frame(
        customers,
        [
            ("replace-missing", {}),
            ("formula", {"name": "children", "expression": "children + 10"}),
            ("normalize", {}),
            ("sort", {"by": "id", "descending": True}),
            ("sample", {"rows": 300}),
            ("remove-columns", {"columns": ["income"]}),
            ("edit-columns", {"rename": {"age": "years"}, "merge": {"region": {"RURAL": "TOWN"}}}),
        ],
    )
    raw = customers.to_pandas().set_index("id").loc[frame["id"]]
    assert "income" not in frame
    np.testing.assert_array_equal(frame["years"], raw["age"])
    np.testing.assert_array_equal(frame["children"][raw["children"].notna().to_numpy()], raw["children"].dropna() + 10)
    assert list(frame["region"].astype(object).fillna("")) == list(
        raw["region"].astype(object).fillna("").replace("RURAL", "TOWN")
    )


def test_second_clusterer_rescales_restored_values(customers):
    first = node("kmeans", method="classic")(data=node("standardize")(data=customers).data)
    assert node("kmeans")(data=first.data).model.sse == node("kmeans")(data=customers).model.sse
