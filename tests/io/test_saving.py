import csv
import errno
import os
import threading

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError
from flowtool.data import Column, ColumnType, arrow
from flowtool.utils import write_behind
from tests.tables import make_table, to_rows


def test_csv_has_bom_and_escapes_formulas(tmp_path):
    table = make_table(
        **{"=name": ["Hà Nội", "=1+1", 'a,"b"', "-5", None]},
        n=[-1.5, 123456789012.0, np.nan, 0.1, 3],
        day=np.array(["2024-01-02"] * 4 + ["NaT"], "datetime64[D]"),
    )
    flowtool.save(table, tmp_path / "new" / "t.csv")
    content = (tmp_path / "new" / "t.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(content.decode("utf-8-sig").splitlines())) == [
        ["'=name", "n", "day"],
        ["Hà Nội", "-1.5", "2024-01-02"],
        ["'=1+1", "123456789012", "2024-01-02"],
        ['a,"b"', "", "2024-01-02"],
        ["-5", "0.1", "2024-01-02"],
        ["", "3", ""],
    ]


def test_save_rejects_unknown_extension(tmp_path, customers):
    with pytest.raises(FlowtoolError, match="must end in"):
        flowtool.save(customers, tmp_path / "run.bat")


@pytest.mark.parametrize("location", ["header", "label", "string"])
@pytest.mark.parametrize(
    "text", ["😀" * 16_383 + "x", "ệ" * 32_767, "<r>" + "😀" * 16_380 + "</r>"], ids=["emoji", "accents", "markup"]
)
def test_excel_cell_over_length_limit_is_rejected_not_truncated(tmp_path, location, text):
    def build_table(value):
        if location == "string":
            return flowtool.Table.from_columns([Column("a", ColumnType.STRING)], [arrow.from_strings([value])])
        name, label = (value, "b") if location == "header" else ("a", value)
        return flowtool.Table.from_columns([Column(name, ColumnType.NOMINAL, (label,))], [np.zeros(1, np.int32)])

    path = tmp_path / "t.xlsx"
    flowtool.save(build_table(text), path)
    with pytest.raises(FlowtoolError, match=r"holds 32,767 characters.* has a text of 32,768 "):
        flowtool.save(build_table(text[:5] + "x" + text[5:]), path)
    saved = flowtool.load(path, header_row=1)
    assert (saved.schema.names[0] if location == "header" else to_rows(saved)[0][0]) == text


@pytest.mark.parametrize("text", ["_x0041_", "a\x01b", "<r>_x0041_\x01&</r>", "<r></r>", "a\rb", "a\ufffeb"])
def test_excel_escape_sequences_round_trip(tmp_path, text):
    flowtool.save(make_table(a=[text]), tmp_path / "t.xlsx")
    assert to_rows(flowtool.load(tmp_path / "t.xlsx")) == [[text]]


def test_failed_background_sync_keeps_old_file(tmp_path, monkeypatch):
    def fail_in_background(descriptor):
        if threading.current_thread() is not threading.main_thread():
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(write_behind, "MIN_SYNC_BYTES", 3)
    flowtool.save(table := make_table(a=[1.0, 2.0]), path := tmp_path / "t.csv")
    flowtool.save(table.take(np.array([1])), path)
    monkeypatch.setattr(os, "fsync", fail_in_background)
    with pytest.raises(flowtool.FlowtoolError, match="Input/output error"):
        flowtool.save(table, path)
    assert [(file, file.read_text("utf-8-sig")) for file in tmp_path.iterdir()] == [(path, "a\n2\n")]
