"""File identity on drives that report inode 0."""

import os
from pathlib import Path

import pytest

from flowtool import FlowtoolError, node
from flowtool.utils.files import is_same_file
from tests.flows import build_flow
from tests.links import create_link


@pytest.fixture(autouse=True)
def _zero_inodes(monkeypatch):
    original_stat = os.stat

    def stat_without_inode(*args, **kwargs):
        fields, named_fields = original_stat(*args, **kwargs).__reduce__()[1]
        return os.stat_result((fields[0], 0, *fields[2:]), named_fields)

    monkeypatch.setattr(os, "stat", stat_without_inode)
    assert Path().stat().st_ino == 0


def test_files_are_identified_by_resolved_path(tmp_path):
    first, second, link = tmp_path / "a.csv", tmp_path / "b.csv", tmp_path / "link.csv"
    for path in first, second:
        path.write_text("x")
        os.utime(path, (0, 0))
    create_link(link, first)
    assert [is_same_file(first, other) for other in (first, link, second, tmp_path / "new")] == [
        True,
        True,
        False,
        False,
    ]


def test_names_differing_in_case_are_same_file_if_size_and_mtime_match(tmp_path):
    lower, upper = tmp_path / "a.csv", tmp_path / "A.csv"
    lower.write_text("x")
    is_case_insensitive = upper.exists()
    upper.write_text("longer")
    assert is_same_file(lower, upper) == is_case_insensitive
    for path in lower, upper:
        path.write_text("x")
        os.utime(path, (0, 0))
    assert is_same_file(lower, upper)


def test_saver_overwrites_output_but_not_input(tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text("x\n1\n2\n")
    output.write_text("old")
    flow = build_flow("load save", load=node("csv-loader", path=source), save=node("save-data", path=output))
    flow.run(overwrite=True)
    assert output.read_text(encoding="utf-8-sig").split() == ["x", "1", "2"]
    with pytest.raises(FlowtoolError, match="this flow reads that file"):
        flow.with_params("save", {"path": source}).run(overwrite=True)
