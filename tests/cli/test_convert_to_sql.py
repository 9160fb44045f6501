import pandas as pd

from flowtool import Table, node
from flowtool.exchange import format_sql


def test_convert_writes_a_model_as_sql(run_cli, tmp_path):
    model = node("kmeans", k=2)(data=Table.from_pandas(pd.DataFrame({"size": [1.5, 2, 8, 9]}))).model
    model.save(tmp_path / "model.json")
    arguments = "convert", tmp_path / "model.json", tmp_path / "model.sql"
    assert run_cli(*arguments, "--dialect", "postgres", "--table", "shop.customers")[0] == 0
    expected = format_sql(model, dialect="postgres", table="shop.customers") + "\n"
    assert (tmp_path / "model.sql").read_text("utf-8") == expected
    assert "Set --table" in run_cli(*arguments)[2]
    assert '--dialect cannot be "oracle"' in run_cli(*arguments, "--dialect", "oracle", "--table", "customers")[2]
