from flowtool.engine import FilePath, Info
from flowtool.io.loader_options import ArffOptions
from nodes.loaders._base import FileLoader, make_file_param


class ArffLoader(ArffOptions, FileLoader):
    """Read a table from a file in Weka's ARFF format."""

    info = Info("arff-loader", "ARFF Loader", "Loaders", "file-table-outline", ("ArffLoader", "open"))
    format = "arff"

    path: FilePath = make_file_param("ARFF files", format)
