"""Expansion of directories and glob patterns into data files."""

import glob
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

_WILDCARD = re.compile(r"[*?[]")
_IGNORED_PREFIXES = ".", "_", "~$"  # hidden files, Spark's marker files and Excel's lock files


def _split_root_and_glob(path: Path) -> tuple[Path, str] | None:
    """Return the root directory and the pattern (empty for a whole directory), or None for a plain file."""
    if os.path.isdir(path):  # noqa: PTH112
        return path, ""
    if not _WILDCARD.search(str(path)) or os.path.lexists(path):
        return None
    directory = next(filter(os.path.isdir, path.parents), path.parent)
    return (directory, pattern) if _WILDCARD.search(pattern := path.relative_to(directory).as_posix()) else None


def _normalize_path_unicode(path: str | Path) -> str:
    """File names may be decomposed (NFD), as from macOS, while keyboards produce NFC, or the reverse."""
    return unicodedata.normalize("NFC", str(path))


def _compile_glob_matcher(pattern: str) -> Callable[[str | Path], bool]:
    """The matcher takes a relative path. Like `glob`, it ignores case on Windows."""
    regex = re.compile(glob.translate(os.path.normcase(_normalize_path_unicode(pattern)), recursive=True))
    return lambda path: regex.match(os.path.normcase(_normalize_path_unicode(path))) is not None


def _make_normalization_insensitive_glob(segment: str) -> str:
    """A pattern for `glob`, which compares code points, that matches `segment` in any normalization form."""
    if segment.isascii() and "?" not in segment and "[" not in segment:
        return segment
    return ".*" if segment.startswith(".") else "*"


def _find_partition_files(directory: Path) -> Iterator[Path]:
    """Yield the Parquet files in subdirectories such as year=2024/region=north, as Spark and pandas write them."""
    for subdirectory in directory.glob("?*=*/"):
        if not (subdirectory.name.startswith(".") or subdirectory.is_symlink()):
            yield from subdirectory.glob("*.parquet", case_sensitive=False)
            yield from _find_partition_files(subdirectory)


def expand_path(path: Path, extensions: tuple[str, ...] = ("",)) -> list[Path] | None:
    """Return the files that a pattern matches, or a directory's files with these `extensions`, in natural order.

    Return None if `path` names a single file.
    """
    if not (split := _split_root_and_glob(path)):
        return None
    directory, pattern = split
    wide_pattern = "/".join(map(_make_normalization_insensitive_glob, pattern.split("/")))
    names = glob.glob(wide_pattern or "*", root_dir=directory, recursive=True)  # noqa: PTH207
    matches: Iterable[Path] = (directory / name for name in filter(_compile_glob_matcher(pattern or "*"), names))
    if not pattern:
        matches = chain(matches, _find_partition_files(directory))
    files = (file for file in matches if not file.name.startswith(_IGNORED_PREFIXES) and os.path.isfile(file))  # noqa: PTH113
    files = (file for file in files if pattern or file.name.lower().endswith(extensions))
    return sorted(
        files,
        key=lambda file: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), _normalize_path_unicode(file)), file),
    )


def would_pattern_include_file(path: Path, file: Path, extensions: tuple[str, ...]) -> bool:
    """Return whether the directory or pattern `path` will include `file` once it is written.

    `extensions` applies only to a directory.
    """
    if not (split := _split_root_and_glob(path)) or file.name.startswith(_IGNORED_PREFIXES):
        return False
    directory, pattern = Path(_normalize_path_unicode(os.path.realpath(split[0]))), split[1]
    file = Path(_normalize_path_unicode(Path(os.path.realpath(file.parent), file.name)))
    if not pattern:
        subdirectories = file.parent.relative_to(directory).parts if file.is_relative_to(directory) else ("",)
        is_partition = file.suffix.lower() == ".parquet" and all("=" in name for name in subdirectories)
        return (is_partition or not subdirectories) and file.name.lower().endswith(extensions)
    return file.is_relative_to(directory) and _compile_glob_matcher(pattern)(file.relative_to(directory))
