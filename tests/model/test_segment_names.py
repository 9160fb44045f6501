import pytest

from flowtool import Flow, FlowtoolError, FlowtoolWarning, node
from flowtool.datasets import generate_bank_customers
from flowtool.engine import FlowRunner, ResultCache
from flowtool.model import update_cluster_name_entries
from nodes.clusterers.kmeans import KMeans
from tests.tables import make_table


def get_member_rows(result, name):
    frame = result.data.to_pandas()
    return set(frame.index[frame["cluster"] == name])


@pytest.mark.parametrize("names", [["", "Rich"], {"cluster1": "Rich"}, {1: "Rich"}])
def test_names_are_assigned_by_cluster_number(customers, names):
    result = node("kmeans", method="classic", names=names)(data=customers)
    assert result.data.schema["cluster"].labels == ("cluster0", "Rich", "cluster2")
    assert list(result.model.centroids.index) == ["cluster0", "Rich", "cluster2"]


def test_name_follows_segment_after_renumbering_and_scaling():
    table = make_table(x=[0, 1, 2, 50, 51, 52, 100, 101, 102], c=list("aaabbbccc"))
    first = node("kmeans", method="classic", start="rows", start_rows=[0, 3, 6])(data=table)
    names = update_cluster_name_entries(
        update_cluster_name_entries([], first.data, {0: "Low"}), first.data, {2: "High"}
    )
    reordered_kmeans = node(
        "kmeans", method="classic", start="rows", start_rows=[6, 0, 3], names=names, values="prepared"
    )
    assert reordered_kmeans(data=node("standardize")(data=table).data).model.names == ("High", "Low", "cluster2")
    assert [entry.name for entry in update_cluster_name_entries(names, reordered_kmeans(data=table).data, {0: ""})] == [
        "Low"
    ]


def test_names_match_segments_on_new_sample():
    old, new = (node("kmeans", k=5)(data=generate_bank_customers(3000, seed=seed)) for seed in (1, 2))
    names = update_cluster_name_entries([], old.data, {number: f"S{number}" for number in range(5)})
    refitted = node("kmeans", k=5, names=names)(data=new.data.get_untransformed_rows())
    by_old_model = old.model.apply(new.data).to_pandas()["cluster"]
    for number in range(5):
        assert by_old_model[list(get_member_rows(refitted, f"S{number}"))].mode()[0] == f"cluster{number}"


def test_name_of_missing_segment_is_not_reassigned():
    first = node("kmeans", k=3)(data=make_table(x=[0, 1, 2, 3, 50, 51, 52, 100, 101]))
    names = update_cluster_name_entries([], first.data, {2: "High"})
    with pytest.warns(FlowtoolWarning, match='"High"'):
        assert "High" not in node("kmeans", k=2, names=names)(data=make_table(x=[0, 1, 2, 3, 50, 51, 52])).model.names


@pytest.mark.parametrize("names", [["A", "A"], ["cluster1"], ["noise"]])
def test_duplicate_or_reserved_names_raise_error(customers, names):
    with pytest.raises(FlowtoolError, match="name"):
        node("kmeans", method="classic", names=names)(data=customers)


def test_renaming_does_not_refit(example_path, monkeypatch):
    flow, cache = Flow.load(example_path), ResultCache()
    list(FlowRunner(flow, cache=cache))
    monkeypatch.setattr(KMeans, "run", None)
    results = {
        name: result for name, _, result in FlowRunner(flow.with_params("kmeans", {"names": ["VIP"]}), cache=cache)
    }
    assert results["kmeans"].model.names[0] == "VIP"
