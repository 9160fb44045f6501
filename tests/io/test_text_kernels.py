"""The byte-level kernels of the readers and writers, against Python and Arrow."""

import random

import numpy as np
import pyarrow as pa
import pytest

import flowtool
from flowtool.data import Column, ColumnType, Table, arrow
from flowtool.data.string_encoding import encode_strings
from flowtool.io.csv.split import split_rows
from flowtool.io.text import number_kernels
from flowtool.io.text.cell_matrix import CellMatrix
from flowtool.io.text.chunk_reader import TextChunk
from flowtool.io.text.fast_tokenizer import pad_buffer, try_split_simple_rows
from flowtool.io.text.line_scan import scan_lines
from flowtool.io.text.string_kernels import read_string_column
from flowtool.parsing import dates as date_parsing
from flowtool.parsing.format_kernels import try_format_dates, try_format_short_decimals
from flowtool.parsing.timestamp_kernel import try_parse_timestamps
from flowtool.parsing.to_text import MIN_KERNEL_ROWS


def test_line_scan_matches_python():
    rng = random.Random(0)
    pieces = [
        text.encode() for text in ("a", "bcd", "\n", "\r", "\r\n", "é", "ộ", "\ud7ff", "\u0800", "😀", "\U0010ffff")
    ]
    invalid_pieces = [
        "80",
        "c080",
        "c1bf",
        "e09f80",
        "eda080",
        "f08f8080",
        "f4908080",
        "f5808080",
        "c3",
        "e1bb",
        "f09f98",
        "ff",
    ]
    for _ in range(4000):
        parts = rng.choices(pieces, k=rng.randrange(90))
        if is_invalid := rng.random() < 0.5:
            parts.insert(rng.randint(0, len(parts)), bytes.fromhex(rng.choice(invalid_pieces)))
        content = b"".join(parts) + b"\n"
        expected = content.count(b"\n"), content.count(b"\r") - content.count(b"\r\n"), not is_invalid
        assert scan_lines(pad_buffer(content)) == expected, content


@pytest.mark.parametrize("order", ["random", "runs", "ascending", "descending", "ascending twice"])
@pytest.mark.parametrize("row_count", [0, 1, 3, 20_000])
def test_string_encoding_matches_arrow(row_count, order):
    rng = random.Random(row_count)
    values = ["".join(rng.choices("a\0é", k=rng.randrange(20))) for _ in range(row_count)]
    if order == "runs":
        values = [value for value in values for _ in range(rng.randint(1, 3))]
    elif order != "random":
        values.sort(key=lambda value: (len(value.encode()), value.encode()), reverse=order == "descending")
        values *= 2 if order == "ascending twice" else 1
    for strings in (
        pa.array(values, pa.large_string()),
        pa.array([value or None for value in values], "large_string")[1:],
    ):
        dictionary, codes = encode_strings(strings)
        expected = strings.dictionary_encode()
        assert dictionary.equals(expected.dictionary)
        np.testing.assert_array_equal(codes, arrow.to_numpy(expected.indices, -1))


@pytest.mark.parametrize("distinct_count", [5, 10**6])
def test_cells_in_runs_match_python(distinct_count):
    rng, cells = random.Random(0), []
    while len(cells) < 9000:
        number = rng.randrange(distinct_count)
        cells += [str(number).rjust(rng.choice([1, 8, 63, 64, 65, 70]), "x") * (number % 1000 > 0)] * rng.randint(1, 6)
    lengths = np.array(list(map(len, cells)))
    spans = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()]).astype(np.uint32)
    strings = read_string_column(pad_buffer("".join(cells).encode()), spans)
    assert strings.decode().to_pylist() == [cell or None for cell in cells]


def test_timestamps_match_arrow_or_are_declined():
    rng = random.Random(0)
    dates = np.datetime64("1900", "s") + np.array([rng.randrange(6_300_000_000) for _ in range(2000)], "m8[s]")
    texts = [str(date).replace("T", rng.choice("T ")) for date in dates]
    np.testing.assert_array_equal(try_parse_timestamps(arrow.from_strings(texts)[1:]), dates[1:])
    changed_texts = ["1900-02-29 00:00:00", "2000-02-29 23:59:59", "2024-04-31 00:00:00", "2024-01-01 24:00:00"]
    for text in texts:
        position = rng.randrange(len(text))
        changed_texts.append(text[:position] + rng.choice([*"0123456789 -/:;Té", ""]) + text[position + 1 :])
    for text in changed_texts:
        if (parsed := try_parse_timestamps(strings := arrow.from_strings([text]))) is not None:
            assert parsed.tolist() == strings.cast(pa.timestamp("ms")).to_pylist()


@pytest.mark.parametrize("special", ["", "Hà Nội\n", "a\0b"])
def test_long_string_list_round_trips(special):
    values = [special, *map(str, range(300)), special]
    assert arrow.from_strings(values).to_pylist() == values
    assert arrow.to_strings(arrow.from_strings(values)[1:]) == values[1:]


def test_short_decimals_match_arrow():
    rng = np.random.default_rng(0)
    values = rng.integers(1 - 10 ** rng.integers(1, 9, 20_000), 10**8) // 10 ** rng.integers(8, size=20_000)
    values = np.append(values / 10 ** rng.integers(7, size=20_000), [0, np.nan, 1e-6, -99_999_999.999999, 100.000001])
    assert try_format_short_decimals(values).equals(arrow.from_numpy(values, ~np.isnan(values)).cast("large_string"))
    for value in 1e8, 1e-7, 0.1 + 0.2, -0.0, np.inf:
        assert try_format_short_decimals(np.array([1, value])) is None


@pytest.mark.parametrize("unit", ["D", "s"])
def test_formatted_dates_match_numpy(unit):
    limits = np.array(["0001-01-01", "9999-12-31T23:59:59", "2000-02-29", "NaT"], "M8[ms]")
    dates = np.append(np.random.default_rng(0).integers(*limits[:2].view(np.int64), 20_000).view("M8[ms]"), limits)
    expected = [text.replace("T", " ") for text in np.datetime_as_string(dates[:-1], unit)]
    assert try_format_dates(dates, unit == "s").to_pylist() == [*expected, None]
    assert try_format_dates(limits - np.timedelta64(1, "D"), unit == "s") is None


@pytest.mark.parametrize("extension", ["csv", "arff"])
def test_long_table_is_saved_like_its_short_parts(tmp_path, extension):
    rng, row_count = np.random.default_rng(0), 500
    labels = (*("x" * length for length in range(1, 70, 4)), "x" * 32, "=1", "Hà, Nội")
    codes = rng.integers(-1, len(labels), (3, row_count), np.int32)
    numbers = rng.choice([np.nan, 1.5, -3, 1234.0625], row_count)
    codes[:, 7], numbers[7] = -1, np.nan
    columns = [Column(name, ColumnType.NOMINAL, labels) for name in "ab"]
    table = Table.from_columns(
        [columns[0], Column("n", ColumnType.NUMERIC), Column("s", ColumnType.STRING), columns[1]],
        [codes[0], numbers, arrow.take_or_null(arrow.from_strings(labels), codes[1]), codes[2]],
    )
    repeat_count = MIN_KERNEL_ROWS // row_count + 1
    flowtool.save(table, short_path := tmp_path / f"short.{extension}")
    flowtool.save(table.take(np.tile(np.arange(row_count), repeat_count)), long_path := tmp_path / f"long.{extension}")
    lines = short_path.read_bytes().splitlines(keepends=True)
    assert long_path.read_bytes() == b"".join(lines[:-row_count] + lines[-row_count:] * repeat_count)


@pytest.mark.parametrize("order", ["first appearance", "reversed", "unused label"])
def test_parquet_keeps_many_labels_in_order(tmp_path, monkeypatch, order):
    monkeypatch.setattr("flowtool.io.parquet.write._ROW_GROUP_SIZE", 9000)
    column = Column("id", ColumnType.NOMINAL, tuple(f"c{number}" for number in range(12_000, 0, -1)))
    codes = np.tile(np.arange(-1, 12_000 - (order == "unused label"), dtype=np.int32), 2)
    codes = codes[::-1].copy() if order == "reversed" else codes
    flowtool.save(Table.from_columns([column], [codes]), tmp_path / "t.parquet")
    loaded = flowtool.load(tmp_path / "t.parquet")
    assert loaded.schema["id"] == column
    np.testing.assert_array_equal(loaded.cells("id"), codes)


def parse_numbers_by_column(cells):
    matrix = number_kernels.parse_numeric_columns(cells)
    return {i: (matrix.get_column(i).values.tobytes(), matrix.flags[i]) for i in np.flatnonzero(matrix.flags)}


def list_cell_bytes(cells):
    return [[cells.buffer[start:stop].tobytes() for start, stop in spans] for spans in cells.get_spans().tolist()]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_fast_tokenizer_matches_full_scanner(monkeypatch, separator):
    rng, accepted_count = random.Random(0), 0
    numbers = ["", "?", "7", "-12.5", "0.125", '"3"', '""', '"?"', "1e3", "123456.7891"]
    texts = ["a b", f'"a{separator}b"', "£5", "voilà", "?x", "x" * 50]
    irregular_cells = [" a", "a ", "\xa0a", "a\xa0", '" a"', '"a\xa0"', '"a""b"', 'a"b', '"a"b', '"a\nb"', separator]
    for _ in range(1500):
        rows = [[*rng.choices(numbers, k=2), rng.choice(rng.choice([numbers, texts]))] for _ in range(8)]
        if rng.random() < 0.5:
            rng.choice(rows)[rng.randrange(3)] = rng.choice(irregular_cells)
        content = "".join(separator.join(row) + rng.choice(["\n", "\r\n"]) for row in rows).encode()
        chunk = TextChunk.from_bytes(content, 2, content.count(b"\n"))
        if (cells := try_split_simple_rows(chunk.buffer, chunk.line_count, 3, separator, '"', False)) is None:
            continue
        accepted_count += 1
        [scanned] = split_rows(iter([chunk]), separator, "double")
        assert list_cell_bytes(cells) == list_cell_bytes(scanned.to_cell_matrix(3)), content
        results = []
        for min_cells in 0, 2**40:
            monkeypatch.setattr(number_kernels, "_MIN_VECTORIZED_CELLS", min_cells)
            results.append(parse_numbers_by_column(cells))
        assert results[0] == results[1], content
    assert accepted_count > 500


def test_vectorized_number_parser_matches_scalar_parser(monkeypatch):
    rng = random.Random(0)
    cells = ["".join(rng.choices("0123456789" * 2 + "0..,,--e+é ", k=rng.randrange(11))) for _ in range(20_000)]
    buffer = pad_buffer(";".join(cells).encode())
    lengths = np.array([len(cell.encode()) for cell in cells])
    stops = (lengths + 1).cumsum() - 1
    bounds = np.stack([stops - lengths, stops + 1]).astype(np.uint32)[:, None]
    # One cell in each column, and then columns long enough for the vectorized loop.
    for starts, limits in bounds, np.repeat(bounds[..., :3000], 40, axis=1):
        results = []
        for min_cells in 0, 2**40:
            monkeypatch.setattr(number_kernels, "_MIN_VECTORIZED_CELLS", min_cells)
            results.append(parse_numbers_by_column(CellMatrix(buffer, starts, limits)))
        assert len(results[0]) > starts.shape[1] / 5
        assert results[0] == results[1]


@pytest.mark.parametrize(
    "layout", ["{d}/{m}/{y} {h}:{n:02}", "{y}.{m:02}.{d:02} {h}:{n:02}:07.{y} ICT", "Mar {d}, {n:02} {h}:{n:02} PM"]
)
def test_dates_parse_equally_by_template(monkeypatch, layout):
    fields = np.random.default_rng(0).integers([33, 14, 10_000, 26, 62], size=(20_000, 5)).tolist()
    texts = [layout.format(**dict(zip("dmyhn", row, strict=True))) for row in fields]
    strings = pa.array(["skipped", *texts, None, "unknown"], pa.large_string())[1:]
    assert date_parsing._try_extract_fields_by_template(strings)
    actual = date_parsing.parse_dates(strings)
    monkeypatch.setattr(date_parsing, "_MIN_TEMPLATE_ROWS", 2**40)
    np.testing.assert_equal(actual, date_parsing.parse_dates(strings))
