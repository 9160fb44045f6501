"""Pickling and deep-copying tables whose rows are on disk or with workers."""

import copy
import pickle

import pytest

import flowtool
from flowtool import node, store
from tests.store.conftest import ROW_COUNT

parametrize_copy_function = pytest.mark.parametrize(
    "copy_value", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))], ids=["deepcopy", "pickle"]
)


def load_on_disk(path):
    flowtool.configure(memory="100kB")
    table = node("standardize")(data=flowtool.load(path)).data
    assert table.is_out_of_core
    return table


@parametrize_copy_function
def test_copy_contains_all_rows_and_source_table(bank_csv_path, copy_value):
    table = load_on_disk(bank_csv_path)
    flowtool.configure(memory="1GB")
    result = copy_value(table)
    assert (len(result), result.is_out_of_core) == (ROW_COUNT, False)
    assert result.to_pandas().equals(table.to_pandas())
    assert result.get_untransformed_rows().to_pandas().equals(flowtool.load(bank_csv_path).to_pandas())


@parametrize_copy_function
def test_copy_rejects_over_budget_table_but_not_its_model(bank_csv_path, copy_value):
    table = load_on_disk(bank_csv_path)
    with pytest.raises(store.TooLarge, match=r"Cannot pickle or copy this table.* 6,000 rows"):
        copy_value(table)
    result = node("kmeans", k=3)(data=table)
    labels = node("apply-model")(data=table.source, model=copy_value(result.model)).data
    flowtool.configure(memory="1GB")
    assert labels.cells("cluster").tolist() == result.data.cells("cluster").tolist()


def test_table_is_sent_to_workers_without_rows(bank_csv_path, dask_cluster):
    flowtool.configure(scheduler=dask_cluster.address, memory="100kB")
    table = flowtool.load(bank_csv_path)
    assert table.too_large
    tables = [table] * len(table.blocks)
    assert set(store.each(lambda _, argument: (len(table), len(argument)), table.blocks, tables)) == {
        (ROW_COUNT, ROW_COUNT)
    }
    flowtool.configure(memory="1GB")
    with pytest.raises(RuntimeError, match="only the blocks in its arguments"):
        table.map(lambda _: table.row_ids)
    assert pickle.loads(pickle.dumps(table)).row_ids.tolist() == list(range(ROW_COUNT))


def test_fetched_table_is_not_too_large_after_the_budget_shrinks(bank_csv_path):
    table = load_on_disk(bank_csv_path)
    assert table.too_large
    with flowtool.configure(memory="1GB"):
        table.whole()
    assert not table.too_large
