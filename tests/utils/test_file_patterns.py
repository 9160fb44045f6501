"""Expansion of directories and glob patterns to files."""

from unicodedata import normalize

import pytest

from flowtool.utils.file_patterns import expand_path, would_pattern_include_file

FILE_NAMES = "out.csv", "part-9.csv", "_part.csv", ".part.csv", "deep/part-9.csv", "deep/er/out.csv", "../out.csv"


@pytest.mark.parametrize("pattern", ["", "*.csv", "part-?.csv", "*/*.csv", "**/*.csv", "deep/**/o*.csv"])
def test_predicted_matches_equal_pattern_expansion(tmp_path, pattern):
    (directory := tmp_path / "data").joinpath("deep/er").mkdir(parents=True)
    predicted = {
        directory / name
        for name in FILE_NAMES
        if would_pattern_include_file(directory / pattern, directory / name, (".csv",))
    }
    for name in FILE_NAMES:
        (directory / name).touch()
    assert predicted
    assert predicted == set(expand_path(directory / pattern))


def test_directory_matches_only_data_files(tmp_path):
    assert not would_pattern_include_file(tmp_path, tmp_path / "report.html", (".csv",))
    assert not would_pattern_include_file(tmp_path / "one.csv", tmp_path / "out.csv", (".csv",))


@pytest.mark.parametrize("file_form", ["NFC", "NFD"])
@pytest.mark.parametrize("pattern_form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    "pattern", ["Hà Nội/Quận-*.csv", "*/Qu?n-1.csv", "H? N?i/Qu[ậấ]n-1.csv", "**/Quận-1.csv", "*/*ận*"]
)
def test_pattern_matches_either_normalization_form(tmp_path, pattern, pattern_form, file_form):
    expected, other = (tmp_path / normalize(file_form, f"Hà Nội/{name}-1.csv") for name in ("Quận", "Huyện"))
    expected.parent.mkdir()
    path = tmp_path / normalize(pattern_form, pattern)
    assert would_pattern_include_file(path, expected, (".csv",))
    assert not would_pattern_include_file(path, other, (".csv",))
    expected.touch()
    other.touch()
    [matched_path] = expand_path(path)
    assert matched_path.samefile(expected)


def test_base_letter_does_not_match_decomposed_letter(tmp_path):
    (tmp_path / normalize("NFD", "má.csv")).touch()
    assert expand_path(tmp_path / "ma*.csv") == []
