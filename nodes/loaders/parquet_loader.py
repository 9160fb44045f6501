from flowtool.engine import FilePath, Info
from flowtool.io.loader_options import ColumnOptions
from nodes.loaders._base import FileLoader, make_file_param


class ParquetLoader(ColumnOptions, FileLoader):
    """Read a table from a Parquet file."""

    info = Info("parquet-loader", "Parquet Loader", "Loaders", "file-chart-outline", ("open", "arrow"))
    format = "parquet"

    path: FilePath = make_file_param("Parquet files", format)
