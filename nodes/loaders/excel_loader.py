from flowtool.engine import FilePath, Info
from flowtool.io.loader_options import ExcelOptions
from nodes.loaders._base import FileLoader, make_file_param


class ExcelLoader(ExcelOptions, FileLoader):
    """Read a table from one sheet of an Excel workbook."""

    info = Info("excel-loader", "Excel Loader", "Loaders", "file-excel-outline", ("ExcelLoader", "open", "xlsx"))
    format = "excel"

    path: FilePath = make_file_param("Excel workbooks", format)

    def get_caption(self) -> str:
        return " › ".join(filter(None, [super().get_caption(), self.sheet]))
