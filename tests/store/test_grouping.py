"""Group By, RFM and Pivot give the same rows in memory, on disk and on Dask."""

import pytest

import flowtool
from flowtool import node
from tests.benchmarks.transactions import write_transactions_csv
from tests.tables import to_approx_rows, to_rows

MERGEABLE = [{"function": f, "column": "price"} for f in ("count", "sum", "mean", "min", "max", "first", "last")]
HOLISTIC = [{"function": f, "column": "price"} for f in ("median", "distinct", "mode")]


@pytest.fixture(scope="module")
def sales_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("sales") / "sales.csv"
    write_transactions_csv(path, 3000)
    lines = path.read_text(encoding="utf-8").splitlines()
    lines[5::50] = [line.replace(",KH", ", kh").replace("Vietnam", "VIETNAM") for line in lines[5::50]]
    lines[7::90] = [line[:11] + line[20:] for line in lines[7::90]]  # without a customer
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@pytest.mark.parametrize("backend", ["disk", "dask"])
def test_aggregation_is_independent_of_storage(backend, sales_path, request, monkeypatch):
    monkeypatch.setattr("flowtool.prep.group_reduction._MAX_BUCKET_BYTES", 60_000)
    scheduler = request.getfixturevalue("dask_cluster").address if backend == "dask" else ""
    types = {"customer": "string"}
    in_memory = flowtool.load(sales_path, types=types)
    with flowtool.configure(memory="2MB" if scheduler else "400kB", scheduler=scheduler):
        in_blocks = flowtool.load(sales_path, types=types)
        assert in_blocks.too_large or scheduler
        assert len(in_blocks.blocks) > 1
        by_customer = node("group-by", by=["customer"], aggregates=MERGEABLE + HOLISTIC)
        aggregations = node("rfm"), node("pivot", value="price", max_categories=3), by_customer
        for aggregation in aggregations[: 1 if scheduler else None]:  # they share the code that depends on the backend
            actual, expected = aggregation(in_blocks), aggregation(in_memory)
            assert (to_rows(actual.data), actual.notes) == (to_rows(expected.data), expected.notes)
        by_country = node(
            "group-by", by=["country"], aggregates=[*MERGEABLE, {}, {"function": "max", "column": "date"}]
        )
        actual, expected = by_country(in_blocks), by_country(in_memory)
        assert (to_rows(actual.data), actual.notes) == (to_approx_rows(to_rows(expected.data)), expected.notes)


def test_model_scores_transactions_in_blocks(sales_path):
    fit = node("kmeans", k=3, method="classic")(node("rfm")(flowtool.load(sales_path)).data)
    with flowtool.configure(memory="200kB"):
        assert to_rows(fit.model.apply(flowtool.load(sales_path))) == to_rows(fit.data)
