import pytest

import flowtool
from flowtool import node


@pytest.mark.parametrize("step", ["pca", "standardize", "discretize"])
def test_model_fitted_on_dendrogram_rows_accepts_raw_rows(step, customers, tmp_path):
    tree = node("hierarchical", link="ward", k=3)(data=node(step)(data=customers).data).model
    refitted = node("kmeans")(data=node("dendrogram")(model=tree).data)
    refitted.model.save(tmp_path / "model.json")
    labeled = flowtool.load_model(tmp_path / "model.json").apply(customers)
    assert labeled.cells("cluster").tolist() == refitted.data.cells("cluster").tolist()
