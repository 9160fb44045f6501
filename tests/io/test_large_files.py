"""Multi-chunk files, whose unquoted rows take the fast path, and files that exceed the size limits."""

import gzip
import importlib
import random
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import flowtool
from flowtool import FlowtoolError, parsing
from flowtool.datasets import generate_bank_customers
from flowtool.io import limits
from flowtool.io.text import chunk_reader
from flowtool.parsing.options import ParseOptions
from flowtool.store import DISK_BACKEND, configure
from tests.tables import make_table, to_rows
lazy from flowtool.io import detect_format, read_path
lazy from flowtool.io.parquet.read import ParquetFile

EDGE_CASE_CELLS = [
    "1",
    "2.5",
    "007",
    "a",
    "?",
    "",
    " b ",
    '"c,d"',
    '"?"',
    "'a'",
    "'?'",
    "''",
    '"x""y"',
    '"1\n2"',
    "à",
    "\u00a01",
]
EDGE_CASE_CELLS += ["NA", "%", "{2}", "'a b'", '"', "a label of many bytes, one", "a label of some bytes, one", "1,2"]


def read_result_or_error(path):
    try:
        loaded = read_path(path, detect_format(path), {})
    except FlowtoolError as error:
        return str(error)
    return loaded.table.schema, to_rows(loaded.table), loaded.notes, loaded.warnings


@pytest.mark.parametrize(
    ("name", "header"),
    [("t.csv", "n,c,s\n"), ("t.arff", "@attribute n real\n@attribute c {a,'?','a b'}\n@attribute s string\n@data\n")],
)
def test_chunk_size_does_not_affect_result(tmp_path, monkeypatch, name, header):
    rng, path = random.Random(2), tmp_path / name
    for _ in range(120):
        rows = [[str(rng.randrange(50)), "a", rng.choice("xyz")] for _ in range(130)]
        for _ in range(rng.randrange(3)):
            rows[rng.randrange(105, 130)][rng.randrange(3)] = rng.choice(EDGE_CASE_CELLS)
        path.write_text(header + "\n".join(map(",".join, rows)), "utf-8", newline=rng.choice(["\n", "\r\n", "\r"]))
        expected = read_result_or_error(path)
        with monkeypatch.context() as patch:
            patch.setattr(chunk_reader, "CHUNK_SIZE", rng.randrange(150, 400))
            assert read_result_or_error(path) == expected


@pytest.mark.parametrize("name", ["t.csv", "t.arff"])
def test_multi_chunk_file_round_trips(tmp_path, monkeypatch, name):
    monkeypatch.setattr(chunk_reader, "CHUNK_SIZE", 100_000)
    table = generate_bank_customers(6000, missing_fraction=0.1)
    flowtool.save(table, tmp_path / name)
    assert to_rows(flowtool.load(tmp_path / name)) == to_rows(table)


@pytest.fixture
def assert_too_large(monkeypatch):
    monkeypatch.setattr(limits, "get_physical_memory", lambda: 200_000_000)

    def check(path, size):
        with pytest.raises(FlowtoolError, match=f"would take about {size}.*limit on this computer is 100 MB"):
            flowtool.load(path)

    with configure(memory="1TB"):  # otherwise the files would be read in blocks
        yield check


def test_oversized_sparse_file_is_rejected_with_size_estimate(tmp_path, assert_too_large):
    names = [f"c{index}" for index in range(999)]
    (tmp_path / "t.arff").write_text("".join(f"@attribute {n} real\n" for n in names) + "@data\n" + "{}\n" * 100_000)
    assert_too_large(tmp_path / "t.arff", "800 MB")
    (tmp_path / "t.csv").write_text(",".join(names) + "\n" + ("1," * 998 + "1\n") * 200 + "1\n" * 99_800)
    assert_too_large(tmp_path / "t.csv", "800 MB")


def test_oversized_compressed_file_is_rejected_with_size_estimate(tmp_path, assert_too_large):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"x" * 10_000_000) * 500)
    # Newer Python versions read 128 kB ahead, which lowers the estimate at a 1000:1 compression ratio.
    assert_too_large(tmp_path / "t.csv.gz", r"[1-5]\.\d GB" if hasattr(gzip, "READ_BUFFER_SIZE") else r"[345]\.\d GB")
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(120_000_000))
    assert_too_large(tmp_path / "t.xlsx", "120 MB")
    pq.write_table(pa.table({"x": pa.nulls(20_000_000, pa.int8())}), tmp_path / "t.parquet")
    assert_too_large(tmp_path / "t.parquet", "320 MB")


def test_worksheet_with_oversized_cell_range_is_rejected(tmp_path, assert_too_large):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD9000", 2)
    assert_too_large(tmp_path / "t.xlsx", "4.7 GB")


def test_save_rejects_tables_over_excel_limits(tmp_path):
    long_table = flowtool.Table.from_columns(generate_bank_customers(1).schema[1:2], [np.zeros(1_048_576)])
    with pytest.raises(FlowtoolError, match="1,048,575 rows"):
        flowtool.save(long_table, tmp_path / "t.xlsx")
    with pytest.raises(FlowtoolError, match="32,767 characters"):
        flowtool.save(parsing.build_table_from_strings(["a"], [["x" * 40_000]]).table, tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


def test_worksheet_with_repeated_long_string_is_rejected(tmp_path, assert_too_large):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        workbook.add_worksheet().write_column("A1", ["x" * 30_000] * 5000)
    assert_too_large(tmp_path / "t.xlsx", "150 MB")


def test_line_length_limit_is_enforced(tmp_path, monkeypatch):
    monkeypatch.setattr(chunk_reader, "CHUNK_SIZE", 16)
    monkeypatch.setattr(chunk_reader, "MAX_LINE_BYTES", 1000)
    (tmp_path / "t.csv").write_text("a\n" + "x" * 1000 + "\n", newline="")
    assert len(flowtool.load(tmp_path / "t.csv")) == 1
    (tmp_path / "t.csv").write_text("a\n" + "x" * 1001 + "\n", newline="")
    assert "line 2: the line is over 1,000 bytes" in read_result_or_error(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("name", "module"), [("t.csv", "limits"), ("t.arff", "arff.header"), ("t.parquet", "parquet.read")]
)
def test_column_count_limit_is_enforced(tmp_path, monkeypatch, name, module):
    flowtool.save(table := generate_bank_customers(3), tmp_path / name)
    reader = importlib.import_module(f"flowtool.io.{module}")
    monkeypatch.setattr(reader, "MAX_COLUMNS", len(table.schema))
    assert len(flowtool.load(tmp_path / name)) == 3
    monkeypatch.setattr(reader, "MAX_COLUMNS", len(table.schema) - 1)
    with pytest.raises(FlowtoolError, match=f"(over|limit is) {len(table.schema) - 1}"):
        flowtool.load(tmp_path / name)


@pytest.mark.parametrize("name", ["t.csv", "t.arff"])
def test_block_scan_count_is_independent_of_nominal_column_count(tmp_path, monkeypatch, name):
    original_run, scans = type(DISK_BACKEND).run, []
    monkeypatch.setattr(
        type(DISK_BACKEND), "run", lambda *args, **kwargs: scans.append(1) or original_run(*args, **kwargs)
    )
    flowtool.save(make_table(**{f"c{index}": ["yes", "no"] * 50 for index in range(40)}), tmp_path / name)
    with configure(memory="10kB"):
        assert flowtool.load(tmp_path / name).is_out_of_core
    assert 0 < len(scans) < 10


def test_repeated_parquet_string_is_decoded_once(tmp_path):
    texts = pa.DictionaryArray.from_arrays(np.zeros(2000, np.int32), ["x" * 50_000])
    pq.write_table(pa.table({"x": texts}), tmp_path / "t.parquet", store_schema=False)
    with ParquetFile.from_path(tmp_path / "t.parquet", ParseOptions())._open() as file:
        assert file.read().nbytes < 1_000_000
