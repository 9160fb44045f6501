"""Helpers for the tests that score new rows."""

import flowtool
from flowtool import Table, node

RECENCY = "max(last_purchase) - last_purchase"


def add_formula(table, name, expression):
    return node("formula", name=name, expression=expression)(data=table).data


def run_filter(node_type, table, **params):
    return node(node_type, **params)(data=table).data


def fit_kmeans(table, **params):
    return node("kmeans", **{"k": 4, "method": "classic"} | params)(data=table)


def to_table(frame, block_count=1):
    return Table.from_pandas(frame).split_into_blocks(block_count)


def reload_model(model, tmp_path):
    model.save(tmp_path / "model.json")
    return flowtool.load_model(tmp_path / "model.json")


def get_segments(table):
    return table.cells("cluster").tolist()
