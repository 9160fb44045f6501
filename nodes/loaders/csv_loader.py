from flowtool.engine import FilePath, Info
from flowtool.io.loader_options import CsvOptions
from nodes.loaders._base import FileLoader, make_file_param


class CsvLoader(CsvOptions, FileLoader):
    """Read a table from a CSV or other text file."""

    info = Info("csv-loader", "CSV Loader", "Loaders", "file-delimited-outline", ("CSVLoader", "open", "tsv", "text"))
    format = "csv"

    path: FilePath = make_file_param("CSV and text files", format)
