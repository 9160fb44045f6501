"""Resolve a file, directory or glob pattern to data files and their format."""

from itertools import zip_longest
from pathlib import Path

from flowtool.errors import FlowtoolError
from flowtool.io.formats import READABLE_EXTENSIONS
from flowtool.language import tr
from flowtool.utils.file_patterns import expand_path
from flowtool.utils.formatting import quote_value


def detect_format(path: Path) -> str:
    matching_formats = [
        name for name, extensions in READABLE_EXTENSIONS.items() if path.name.lower().endswith(extensions)
    ]
    if not matching_formats and (files := expand_path(path)) is not None:
        files = [file for file in files if file.suffix.lower() != ".txt"] or files
        matching_formats = [name for name in READABLE_EXTENSIONS if _filter_by_format(files, name)]
        if len(matching_formats) != 1:
            raise FlowtoolError(
                tr("{path} must hold data files of one format. Name them with a pattern such as *.csv.", path=path)
            )
    if not matching_formats:
        extension_list = ", ".join(extension for extensions in READABLE_EXTENSIONS.values() for extension in extensions)
        raise FlowtoolError(
            tr(
                "Cannot load {file}: flowtool reads data from {extensions} files.",
                file=path.name,
                extensions=extension_list,
            )
        )
    return matching_formats[0]


def _filter_by_format(files: list[Path], format: str) -> list[Path]:
    matching = [file for file in files if file.name.lower().endswith(READABLE_EXTENSIONS[format])]
    # A .txt file next to CSV files is more likely to be documentation than data.
    return [file for file in matching if not file.name.lower().endswith(".txt")] or matching


def list_data_files(path: Path, format: str) -> list[Path]:
    """Return the files of `format` in a directory, all matches of a pattern, or else `path` itself."""
    files = expand_path(path)
    if files is None:
        return [path]
    if not (files := _filter_by_format(files, format) if path.is_dir() else files):
        raise FlowtoolError(tr("There is no data file in {path}. Check the directory and the pattern.", path=path))
    return files


def require_same_columns(files: list[Path], names_by_file: list[list[str]]) -> None:
    for file, file_names in zip(files, names_by_file, strict=True):
        if file_names != names_by_file[0]:
            first_difference = next(
                n
                for pair in zip_longest(file_names, names_by_file[0])
                if pair[0] != pair[1]
                for n in pair
                if n is not None
            )
            raise FlowtoolError(
                tr(
                    "{file} does not have the columns of {first}: they differ from {column} on. Load it by itself, "
                    "and add its rows with Append.",
                    file=file.name,
                    first=files[0].name,
                    column=quote_value(first_difference),
                )
            )
