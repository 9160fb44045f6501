"""Reading a file in blocks gives the same types, rows, notes and errors as reading it in memory."""

import gzip
import random

import numpy as np
import pandas as pd
import pytest

import flowtool
from flowtool import FlowtoolError
from flowtool.datasets import generate_bank_customers
from flowtool.store import configure
from tests.io.test_large_files import EDGE_CASE_CELLS
from tests.tables import assert_tables_equal, to_rows
lazy from flowtool.io import detect_format, read_path


def read_result_or_error(path, memory="1GB", **options):
    try:
        with configure(memory=memory):
            loaded = read_path(path, detect_format(path), options)
    except FlowtoolError as error:
        return str(error)
    assert loaded.table.is_out_of_core == (memory != "1GB")
    notes = [note for note in loaded.notes if "on disk" not in note]
    table = loaded.table
    weights = table.is_weighted and table.weights.tolist()
    return (
        table.schema,
        to_rows(table),
        table.row_ids.tolist(),
        weights,
        notes,
        loaded.warnings,
        loaded.inferred_options,
    )


def assert_block_read_matches(path, **options):
    """Assert that reading `path` in blocks matches reading it in memory, and return that result."""
    expected = read_result_or_error(path, **options)
    assert read_result_or_error(path, "4kB", **options) == expected
    return expected


def write_columns(path, *columns):
    path.write_text("\n".join(";".join(map(str, row)) for row in zip(*columns, strict=True)), "utf-8")
    return path


@pytest.mark.parametrize(
    ("name", "header"),
    [("t.csv", "n,c,s\n"), ("t.arff", "@attribute n real\n@attribute c {a,'?','a b'}\n@attribute s string\n@data\n")],
)
def test_irregular_cells_read_equally_in_blocks(tmp_path, name, header):
    rng, path = random.Random(3), tmp_path / name
    for _ in range(12):
        rows = [[str(rng.randrange(50)), "a", rng.choice("xyz")] for _ in range(130)]
        for _ in range(rng.randrange(4)):
            rows[rng.randrange(130)][rng.randrange(3)] = rng.choice(EDGE_CASE_CELLS)
        path.write_text(header + "\n".join(map(",".join, rows)), "utf-8", newline=rng.choice(["\n", "\r\n", "\r"]))
        assert_block_read_matches(path)


@pytest.mark.parametrize(
    ("common_value", "last_value", "expected_type", "options"),
    [
        ("12", "twelve", "nominal", {}),
        ("12", "012", "nominal", {}),
        ("12", "NA", "numeric", {}),
        ("", "7", "numeric", {}),
        ("", "NA", "nominal", {}),
        ("1.500", "2.25", "numeric", {}),
        ("1.500", "2,25", "numeric", {}),
        ("15", "1.500", "numeric", {}),
        ("01/02/2024", "13/02/2024", "date", {}),
        ("01/02/2024", "02/13/2024", "date", {}),
        ("01/02/2024", "02/03/2024", "string", {}),
        ("2024-02-01", "never", "nominal", {}),
        ("2024-02-01", "never", "date", {"types": {"x": "date"}}),
        ("$12", "free", "numeric", {"types": {"x": "numeric"}}),
        ("12", "13", "string", {"types": {"x": "string"}}),
    ],
)
def test_last_row_affects_type_inference(tmp_path, common_value, last_value, expected_type, options):
    path = write_columns(tmp_path / "t.csv", ["n", *range(200)], ["x", *[common_value] * 199, last_value])
    assert assert_block_read_matches(path, **options)[0]["x"].type == expected_type


def test_id_and_string_inference_uses_whole_file(tmp_path):
    rows = range(2400)
    columns = (
        ["a", *(f"w{n}" for n in rows)],
        ["b", *(f"w{n % 1100}" for n in rows)],
        ["c", *(f"w{n % 1300}" for n in rows)],
    )
    schema = assert_block_read_matches(write_columns(tmp_path / "t.csv", *columns))[0]
    assert [(c.type, c.role) for c in schema] == [("string", "id"), ("nominal", "feature"), ("string", "feature")]


def test_quoted_line_breaks_can_span_blocks(tmp_path):
    notes = [f'"line{chr(10) * (n % 4)}{n};""x""\n{"y;" * (n % 60)}\nz"' for n in range(90)]
    path = write_columns(tmp_path / "t.csv", ['"n\nn"', *range(90)], ["note", *notes])
    assert len(assert_block_read_matches(path)[1]) == 90
    path.write_text(path.read_text() + '\n90;"never closed\n91;a\n')
    assert "a quote is not closed" in assert_block_read_matches(path)


@pytest.mark.parametrize("footer", ["Total;19900", "Total;19900\nSigned;by me", "Total;5", "short"])
def test_title_total_and_short_rows_read_equally_in_blocks(tmp_path, footer):
    path = write_columns(tmp_path / "t.csv", ["name", *["a", "b"] * 100], ["amount", *range(200)])
    path.write_text(f"\ufeffSales\n\n{path.read_text()}\n{footer}\n", "utf-8")
    assert len(assert_block_read_matches(path)[1]) == (200 if "19900" in footer else 201)


@pytest.mark.parametrize(("name", "encoding"), [("t.csv", "cp1252"), ("t.csv", "utf-16"), ("t.csv.gz", "utf-8")])
def test_encodings_and_gzip_read_equally_in_blocks(tmp_path, name, encoding):
    content = ("n,town\n" + "".join(f"{n},Hà {n % 3}\n" for n in range(300))).encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert assert_block_read_matches(tmp_path / name, encoding=encoding)[1][-1] == [299, "Hà 2"]


@pytest.mark.parametrize("name", ["t.csv", "t.arff", "t.parquet", "t.arff.gz"])
def test_saving_from_blocks_writes_the_same_rows(tmp_path, name):
    frame = generate_bank_customers(300, missing_fraction=0.1).to_pandas()
    frame["seen"] = pd.to_datetime(["2024-01-01 00:00"] * 299 + ["2024-01-02 09:30"])
    flowtool.save(flowtool.Table.from_pandas(frame, weights=[1] * 299 + [2]), tmp_path / name)
    assert_block_read_matches(tmp_path / name, types={"children": "nominal", "seen": "string"})
    with configure(memory="10kB"):
        flowtool.save(flowtool.load(tmp_path / name), tmp_path / f"again-{name}")
    assert read_result_or_error(tmp_path / f"again-{name}") == read_result_or_error(tmp_path / name)


def test_workbook_is_written_from_blocks(tmp_path):
    flowtool.save(table := generate_bank_customers(300, missing_fraction=0.1), tmp_path / "t.csv")
    with configure(memory="10kB"):
        flowtool.save(flowtool.load(tmp_path / "t.csv"), tmp_path / "t.xlsx")
    assert to_rows(flowtool.load(tmp_path / "t.xlsx")) == to_rows(table)


def test_pandas_parquet_reads_equally_in_blocks(tmp_path):
    card_numbers = np.append(np.arange(2999), 2**60)
    frame = pd.DataFrame({"card": card_numbers, "town": [f"t{n // 7}" for n in range(3000)], "x": np.arange(3000) / 2})
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=1700)
    assert [c.type for c in assert_block_read_matches(tmp_path / "t.parquet")[0]] == ["string", "nominal", "numeric"]


@pytest.mark.parametrize("memory", ["1GB", "10kB"])
@pytest.mark.parametrize("extension", ["csv", "arff", "parquet", "xlsx"])
def test_directory_or_pattern_loads_as_one_table(tmp_path, extension, memory):
    frame, directory = (
        generate_bank_customers(120).to_pandas().astype({"region": str}).sort_values("region"),
        tmp_path / "in [1]",
    )
    for number, rows in zip([1, 2, 10], [slice(50), slice(50, 51), slice(51, None)], strict=True):
        flowtool.save(flowtool.Table.from_pandas(frame[rows]), directory / f"part-{number}.{extension}")
    (directory / "README.txt").write_text("Not data.")
    (directory / "_SUCCESS").touch()
    with configure(memory=memory):
        tables = [flowtool.load(directory), flowtool.load(directory / f"part-*.{extension}")]
    assert_tables_equal(*tables)
    assert to_rows(tables[0]) == to_rows(flowtool.Table.from_pandas(frame))
    assert tables[0].row_ids.tolist() == list(range(120))


def test_multiple_files_share_type_inference_and_are_named_in_messages(tmp_path):
    (tmp_path / "a.csv").write_text("code,n\n12,1\n13,2\n")
    (tmp_path / "b.csv").write_text("code,n\n14,1\n15,2\n16,2\nTotal,5\n")
    loaded = read_path(tmp_path, "csv", {})
    assert [row[0] for row in to_rows(loaded.table)] == [12, 13, 14, 15, 16]
    assert "totals of the other rows, in line 5 of b.csv" in loaded.corrections[0].message
    (tmp_path / "b.csv").write_text("code,n\n014,1\n")
    assert read_path(tmp_path, "csv", {}).table.schema["code"].labels == ("12", "13", "014")
    (tmp_path / "b.csv").write_text("code,n\n14,1\n15,2,3\n")
    assert read_result_or_error(tmp_path).startswith("b.csv, line 3: the row has 3 cells")
    (tmp_path / "b.csv").write_text("code,m\n14,1\n")
    assert read_result_or_error(tmp_path).startswith('b.csv does not have the columns of a.csv: they differ from "m"')
    assert "There is no data file" in read_result_or_error(tmp_path / "c*.csv")
