"""Small files with one irregularity each, compared with their expected results."""

import json
from pathlib import Path

import pytest

import flowtool
from tests.tables import to_rows

CASE_PATHS = sorted(path for path in (Path(__file__).parent / "cases").iterdir() if path.suffix != ".json")


@pytest.mark.parametrize("path", CASE_PATHS, ids=lambda path: path.stem)
def test_case_file_matches_expected_result(path):
    expected = json.loads(path.with_suffix(".expected.json").read_bytes())
    options = expected.get("options", {})
    if "error" in expected:
        with pytest.raises(flowtool.FlowtoolError) as error_info:
            flowtool.load(path, **options)
        message = str(error_info.value).replace(path.name, "").lower()
        assert f"line {expected['error']['line']}:" in message
        assert [word for word in expected["error"]["mentions"] if word.lower() not in message] == []
        return
    table = flowtool.load(path, **options)
    for column, expected_column in zip(table.schema, expected["columns"], strict=True):
        assert expected_column["name"] in (column.name, None)
        assert column.type in (
            ("nominal", "string") if expected_column["type"] == "text" else (expected_column["type"],)
        )
        assert list(column.labels) == expected_column.get("values", list(column.labels))
    assert to_rows(table) == expected["rows"]
    assert (None if table.weights is None else table.weights.tolist()) == expected.get("weights")
