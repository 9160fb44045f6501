import itertools
import unicodedata
from contextlib import suppress

import arff
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flowtool
from flowtool import FlowtoolError
from flowtool.io.arff.date_format import JavaDateFormat
from flowtool.io.text import chunk_reader
from flowtool.parsing.strict_cast import ValueParseError
from tests.io.test_reader_cases import CASE_PATHS
from tests.tables import assert_tables_equal, to_rows

HEADER = "@relation r\n@attribute n numeric\n@attribute c {a,b}\n@data\n"


@pytest.fixture
def load_arff(tmp_path):
    def load(content, **options):
        path = tmp_path / "data.arff"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return flowtool.load(path, **options)

    return load


def test_liac_arff_reads_saved_file(tmp_path, customers):
    flowtool.save(customers.split_into_blocks(3), tmp_path / "t.arff")
    assert arff.loads((tmp_path / "t.arff").read_text())["data"] == to_rows(customers)


@given(
    case=st.sampled_from([path for path in CASE_PATHS if path.suffix == ".arff"]),
    edits=st.lists(st.tuples(st.integers(0, 300), st.sampled_from([*b"{}'\"\\%,? \n\r@0\xff"])), max_size=4),
    length=st.integers(0, 600),
)
def test_corrupt_file_loads_or_raises_flowtool_error(load_arff, case, edits, length):
    content = bytearray(case.read_bytes())
    for offset, byte in edits:
        content[offset % len(content)] = byte
    with suppress(FlowtoolError):
        table = load_arff(bytes(content[:length]))
        assert table.to_pandas().shape == (len(table), len(table.schema))


def test_chunk_size_does_not_affect_rows_or_error_line(load_arff, monkeypatch):
    content = HEADER + "".join(f"{row},{'ab'[row % 2]}\n% note\n" for row in range(50))
    expected = load_arff(content)
    monkeypatch.setattr(chunk_reader, "CHUNK_SIZE", 16)
    assert_tables_equal(load_arff(content), expected)
    with pytest.raises(FlowtoolError, match='line 105: "z" in column "c"'):
        load_arff(content + "1,z\n" + "1,a\n" * 20 + "x,a\n")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,z\nx,a", 'line 5: "z" in column "c"'),
        ("1,a,{-1}", 'line 5: .*weight "-1"'),
        ("1,a,{2", "line 5: unexpected"),
        ("{2 1}", "line 5: .*from 0 to 1"),
        ("{0 1,0 2}", "line 5: .*used once"),
        ("{0 1", "line 5: unexpected end of line"),
        ("1;a", 'line 5: .*"c" has none'),
    ],
)
def test_invalid_rows_report_line_and_cause(load_arff, rows, message):
    with pytest.raises(FlowtoolError, match=message):
        load_arff(HEADER + rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no columns"),
        ("age,tier\n31,gold\n", "line 1: .*Is this an ARFF file"),
        ("@attribute a numeric\n1\n", "line 2: .*@data line missing"),
        ("@attribute my age numeric\n@data\n", 'line 1: .*"age" is not a type'),
        ("@attribute a {x,y\n@data\n", "line 1: .*must end with }"),
        pytest.param(f"@attribute d date yyyy{'-' * 200}\n@data\n", "line 1: .*over 200 characters", id="long-format"),
        ("@attribute d date yyyy-ww\n@data\n", 'line 1: .*"ww"'),
        ("@attribute d date yyyy-MM-dd\n@data\n2023-02-29\n", 'line 3: "2023-02-29" in column "d"'),
    ],
)
def test_invalid_files_report_line_and_cause(load_arff, content, message):
    with pytest.raises(FlowtoolError, match=message):
        load_arff(content)


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("yyyyMMdd", "20240229", "2024-02-29T00:00:00"),
        ("d/M/yy", "3/4/21", "2021-04-03T00:00:00"),
        ("MMM d, yyyy h:mm a", "March 5, 2020 12:30 AM", "2020-03-05T00:30:00"),
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Tue Jan 02 03:04:05 ICT 2024", "2024-01-02T03:04:05+07:00"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-01-02T03:04:05.006-01:30", "2024-01-02T03:04:05.006000-01:30"),
        ("yyyy-DDD", "2024-060", "2024-02-29T00:00:00"),
    ],
)
def test_java_date_patterns_are_parsed(load_arff, pattern, text, expected):
    assert to_rows(load_arff(f'@attribute d date "{pattern}"\n@data\n"{text}"\n')) == [[expected]]


def test_number_formats_and_cr_line_endings_are_parsed(load_arff):
    table = load_arff((HEADER + "+1.5e1,a\n' 2 ',a\n3d,a\nNaN,a\n-Infinity,a").replace("\n", "\r"))
    assert [row[0] for row in to_rows(table)] == [15, 2, 3, None, float("-inf")]


def test_nfc_and_nfd_labels_are_equal(load_arff):
    decomposed = unicodedata.normalize("NFD", "Huế")
    table = load_arff(
        f"@attribute {decomposed} {{Huế,x}}\n@attribute s string\n@data\n{decomposed},{decomposed}\nHuế,Huế\n"
    )
    assert table.schema.names == ["Huế", "s"]
    assert to_rows(table) == [["Huế", "Huế"]] * 2


def test_unknown_encoding_and_missing_file_raise_errors(load_arff, tmp_path):
    with pytest.raises(FlowtoolError, match='no encoding "klingon"'):
        load_arff(HEADER, encoding="klingon")
    with pytest.raises(FlowtoolError, match="There is no file"):
        flowtool.load(tmp_path / "gone.arff")


@pytest.mark.parametrize("pattern", ["yyyy-MM-dd", "yyyy-MM-dd HH:mm:ss", "yyyy-MM-dd'T'HH:mm:ss.SSS"])
def test_iso_dates_parse_like_other_patterns(pattern):
    def parse_date(date_pattern, text):
        try:
            return JavaDateFormat(date_pattern).parse(pa.array([text, None], pa.large_string())).tolist()
        except ValueParseError:
            return None

    days = ["2024-02-29", "2023-02-29", "0000-01-01", "0001-01-01", "2024-13-01", "2024-1-5"]
    for day, time in itertools.product(days, ["23:59:59.999", "24:00:00.000", "10:60:00.000", "10:00:60.000"]):
        text = day + ("T" + time if "T" in pattern else " " + time[:8] if " " in pattern else "")
        assert parse_date(pattern, text) == parse_date(pattern.replace("-", "/"), text.replace("-", "/")), text
