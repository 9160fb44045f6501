"""The table of file formats."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flowtool.data import Table
from flowtool.parsing.options import LoadResult
from flowtool.utils.parallel import ProgressCallback
lazy from flowtool.io import loader_options, readers
lazy from flowtool.io.arff.write import write_arff
lazy from flowtool.io.csv.write import write_csv
lazy from flowtool.io.excel.write import write_excel
lazy from flowtool.io.parquet.write import write_parquet
lazy from flowtool.store import Placement

# Aliases are evaluated lazily, unlike the annotations of a dataclass.
type OptionsClass = type[loader_options.LoaderOptions]
type Reader = Callable[[readers.ReadRequest], tuple[LoadResult, Placement]]
type Writer = Callable[[Table, Any, ProgressCallback], None]


@dataclass(frozen=True)
class FileFormat:
    """A format's extensions and implementation. The getters defer each import until it is needed."""

    extensions: tuple[str, ...]
    get_options_class: Callable[[], OptionsClass]
    get_reader: Callable[[], Reader]
    get_writer: Callable[[], Writer]


FORMATS = {
    "arff": FileFormat(
        (".arff", ".arff.gz"), lambda: loader_options.ArffOptions, lambda: readers.read_arff_files, lambda: write_arff
    ),
    "csv": FileFormat(
        (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz"),
        lambda: loader_options.CsvOptions,
        lambda: readers.read_csv_files,
        lambda: write_csv,
    ),
    "excel": FileFormat(
        (".xlsx", ".xlsm", ".xls"),
        lambda: loader_options.ExcelOptions,
        lambda: readers.read_excel_files,
        lambda: write_excel,
    ),
    "parquet": FileFormat(
        (".parquet",), lambda: loader_options.ColumnOptions, lambda: readers.read_parquet_files, lambda: write_parquet
    ),
}
READABLE_EXTENSIONS = {name: file_format.extensions for name, file_format in FORMATS.items()}
WRITABLE_EXTENSIONS = (".csv", ".xlsx", ".arff", ".parquet", ".csv.gz", ".arff.gz")
