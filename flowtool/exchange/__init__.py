"""Import of Weka's flows and option strings, export of flows as Python scripts, and of models as SQL."""

lazy from flowtool.exchange.script import write_script
lazy from flowtool.exchange.sql.export import format_sql, write_sql
lazy from flowtool.exchange.weka.clusterers import (
    WEKA_CLUSTERERS,
    translate_weka_option_string,
    translate_wrapped_clusterer,
)
lazy from flowtool.exchange.weka.importer import read_kf

__all__ = [
    "WEKA_CLUSTERERS",
    "format_sql",
    "read_kf",
    "translate_weka_option_string",
    "translate_wrapped_clusterer",
    "write_script",
    "write_sql",
]
