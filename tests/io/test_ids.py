"""Ids are written back exactly as they were read, and measurements stay numeric."""

import csv
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import flowtool
from flowtool.store import configure
from tests.tables import to_rows
lazy from flowtool.io import WRITABLE_EXTENSIONS, build_table_from_text_cells, read_path

LONG_IDS = [*(str(10**17 + index) for index in range(299)), "1.00000E+17"]
ID_CASES = {
    "long": ("customer_id", LONG_IDS),
    "long without an id name": ("reference", LONG_IDS),
    "long with a decimal comma": ("reference", [*LONG_IDS[:-1], "1,00000E+17"]),
    "mostly rounded": ("customer_id", [*LONG_IDS[:5], *["1.00000E+17"] * 295]),
    "leading zeros": ("reference", [*(f"{index:05}" for index in range(299)), "12E3"]),
    "one leading zero": ("reference", ["00501", *map(str, range(1000, 1298)), "12E3"]),
    "telephone": ("contact", [*(f"+84912345{index:03}" for index in range(299)), "8.49E+10"]),
    "exponent": ("customer_id", [*map(str, range(299)), "12E3"]),
    "trailing zero": ("customer_id", [f"1.{index}" for index in range(300)]),
    "trailing zero after a comma": ("Mã KH", [f"1,{index}" for index in range(300)]),
    "sign and groups": ("id_customer", [*map(str, range(298)), "+5", "1 234"]),
}
MEASUREMENT_CASES = {
    "many digits": ("x", ["0.12345678901234567890", "1234567890123456789.5", "3"]),
    "scientific": ("x", ["6.02214076E+23", "1.00000E+17", "12E3", "1e-30"]),
    "one long integer": ("x", ["1.5e17", "2.25e18", "123456789012345678"]),
    "zero padding": ("x", ["045", "090.5", "180.25"]),
    "nitric oxide": ("NO", ["1.10", "2.5", "3"]),
    "inner diameter": ("ID (mm)", ["12.70", "25.4"]),
    "integer ids": ("customer_id", ["-1", "0", "17"]),
}
parametrize_memory_budget = pytest.mark.parametrize("memory", ["1GB", "4kB"])


def write_csv(path, name, values):
    path.write_text(f"{name};amount\n" + "".join(f"{value};{row % 7}\n" for row, value in enumerate(values)), "utf-8")
    return path


def write_workbook(path, name, values):
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet().write_column(0, 0, [name, *values])
    return path


def write_arff(path, name, values):
    path.write_text(f"@relation r\n@attribute {name} numeric\n@data\n" + "\n".join(values), "utf-8")
    return path


def get_first_column(table):
    return [row[0] for row in to_rows(table)]


def read_saved_ids(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row[0] for row in csv.reader(file)][1:]


@parametrize_memory_budget
@pytest.mark.parametrize(("name", "ids"), ID_CASES.values(), ids=ID_CASES)
def test_csv_ids_round_trip(tmp_path, name, ids, memory):
    with configure(memory=memory):
        table = flowtool.load(write_csv(tmp_path / "in.csv", name, ids))
        flowtool.save(table, tmp_path / "out.csv")
    assert table.is_out_of_core == (memory == "4kB")
    assert table.schema[name].role == "id"
    assert read_saved_ids(tmp_path / "out.csv") == ids


@pytest.mark.parametrize(("name", "ids"), ID_CASES.values(), ids=ID_CASES)
def test_ids_are_preserved_from_directory_workbook_and_grid(tmp_path, name, ids):
    write_csv(tmp_path / "1.csv", name, ids[:-1])
    write_csv(tmp_path / "2.csv", name, ids[-1:])
    assert get_first_column(flowtool.load(tmp_path)) == ids
    assert get_first_column(flowtool.load(write_workbook(tmp_path / "t.xlsx", name, ids))) == ids
    assert get_first_column(build_table_from_text_cells([name], [ids], {}, "grid").table) == ids


@pytest.mark.parametrize("extension", WRITABLE_EXTENSIONS)
@pytest.mark.parametrize(("name", "ids"), ID_CASES.values(), ids=ID_CASES)
def test_ids_round_trip_in_each_format(tmp_path, name, ids, extension):
    flowtool.save(flowtool.load(write_csv(tmp_path / "in.csv", name, ids)), tmp_path / f"out{extension}")
    assert get_first_column(flowtool.load(tmp_path / f"out{extension}")) == ids


def test_numeric_cells_in_later_workbook_batch_become_text_ids(tmp_path, monkeypatch):
    monkeypatch.setattr("flowtool.io.excel.read._CELLS_PER_BATCH", 512)
    ids = [f"{index:05}" for index in range(512)]
    table = flowtool.load(write_workbook(tmp_path / "t.xlsx", "reference", [*ids, 12345, 1.5]))
    assert get_first_column(table) == [*ids, "12345", "1.5"]


@parametrize_memory_budget
def test_arff_ids_declared_numeric_keep_their_digits(tmp_path, memory):
    with configure(memory=memory):
        loaded = read_path(write_arff(tmp_path / "t.arff", "customer_id", LONG_IDS), "arff", {})
    assert get_first_column(loaded.table) == LONG_IDS
    assert "declared numeric but was read as text" in loaded.notes[-1]


def test_other_arff_columns_keep_their_declared_type(tmp_path):
    assert get_first_column(flowtool.load(write_arff(tmp_path / "a.arff", "id", ["1e17", "2"]))) == [1e17, 2]
    path = write_arff(tmp_path / "b.arff", "x", LONG_IDS)
    assert flowtool.load(path).schema["x"].type == "numeric"
    assert get_first_column(flowtool.load(path, types={"x": "string"})) == LONG_IDS
    assert get_first_column(flowtool.load(path, roles={"x": "id"})) == LONG_IDS


@pytest.mark.parametrize("first_id", [4111111111111111, 10**17 + 1])
def test_parquet_integer_ids_are_written_in_full(tmp_path, first_id):
    pq.write_table(pa.table({"card_id": [first_id, first_id + 1]}), tmp_path / "in.parquet")
    table, expected = flowtool.load(tmp_path / "in.parquet"), [str(first_id), str(first_id + 1)]
    flowtool.save(table, tmp_path / "out.csv")
    flowtool.save(table, tmp_path / "out.arff")
    assert read_saved_ids(tmp_path / "out.csv") == expected
    assert (tmp_path / "out.arff").read_text("utf-8").split()[-2:] == expected


@parametrize_memory_budget
@pytest.mark.parametrize("separator", ".,")
@pytest.mark.parametrize(("name", "values"), MEASUREMENT_CASES.values(), ids=MEASUREMENT_CASES)
def test_measurements_stay_numeric(tmp_path, name, values, separator, memory):
    path = write_csv(tmp_path / "t.csv", name, [value.replace(".", separator) for value in values] * 60)
    with configure(memory=memory):
        table = flowtool.load(path)
    assert get_first_column(table) == list(map(float, values)) * 60


def test_missing_values_leave_integer_ids_numeric(tmp_path):
    path = write_csv(tmp_path / "t.csv", "id", ["1", "NA", "#DIV/0!", "-nan", "n/a", "2"])
    assert get_first_column(flowtool.load(path)) == [1, None, None, None, None, 2]


def test_id_detection_is_reported_and_overridden_by_type_or_role(tmp_path):
    path = write_csv(tmp_path / "t.csv", "customer_id", ["1", "1.10"])
    assert '"1.10" in line 3 is not a plain integer' in read_path(path, "csv", {}).notes[0]
    assert get_first_column(flowtool.load(path, types={"customer_id": "numeric"})) == [1, 1.1]
    assert get_first_column(flowtool.load(path, roles={"customer_id": "feature"})) == [1, 1.1]
    path = write_csv(tmp_path / "t.csv", "section", ["1.1", "1.10"])
    assert get_first_column(flowtool.load(path, roles={"section": "id"})) == ["1.1", "1.10"]


@pytest.mark.parametrize("case", ["long", "long without an id name", "trailing zero"])
def test_model_apply_preserves_ids(tmp_path, case):
    name, ids = ID_CASES[case]
    path = write_csv(tmp_path / "in.csv", name, ids)
    model = flowtool.node("kmeans", k=2)(data=flowtool.load(path)).model
    flowtool.save(model.apply(flowtool.load(path)), tmp_path / "out.csv")
    assert read_saved_ids(tmp_path / "out.csv") == ids


@parametrize_memory_budget
@pytest.mark.parametrize(
    ("scale", "ids"), [(2, ["1.10", "1.00", None]), (8, ["0.00000010", "0.00000000", "2.50000000"])]
)
def test_parquet_decimal_ids_keep_their_digits(tmp_path, scale, ids, memory):
    ids = ids * 2000
    decimals = pa.array([None if text is None else Decimal(text) for text in ids], pa.decimal128(12, scale))
    pq.write_table(pa.table({"customer_id": decimals, "price": decimals}), tmp_path / "t.parquet")
    with configure(memory=memory):
        table = flowtool.load(tmp_path / "t.parquet")
        assert (table.schema["customer_id"].role, table.schema["price"].type) == ("id", "numeric")
        flowtool.save(table, tmp_path / "out.csv")
    assert read_saved_ids(tmp_path / "out.csv") == [text or "?" for text in ids]


def test_role_or_type_decides_whether_parquet_decimals_are_text(tmp_path):
    for name in "section", "id":
        pq.write_table(pa.table({name: [Decimal("1.10"), Decimal("2.00")]}), tmp_path / f"{name}.parquet")
    assert get_first_column(flowtool.load(tmp_path / "section.parquet", roles={"section": "id"})) == ["1.10", "2.00"]
    assert get_first_column(flowtool.load(tmp_path / "section.parquet", types={"section": "string"})) == [
        "1.10",
        "2.00",
    ]
    assert get_first_column(flowtool.load(tmp_path / "id.parquet", types={"id": "numeric"})) == [1.1, 2]


@pytest.mark.parametrize("is_text_on_left", [True, False])
@pytest.mark.parametrize("repeat_count", [1, 30])
def test_ids_that_pandas_wrote_as_floats_join_with_integer_ids(tmp_path, is_text_on_left, repeat_count):
    text = flowtool.load(write_csv(tmp_path / "a.csv", "customer_id", ["1.0", "2.0", "10.0"] * repeat_count))
    numbers = flowtool.load(write_csv(tmp_path / "b.csv", "customer_id", ["1", "2", "10", "100"]))
    left, right = (text, numbers) if is_text_on_left else (numbers, text)
    joined = flowtool.node("join", how="inner")(left=left, right=right).data
    assert len(joined) == 3 * repeat_count
