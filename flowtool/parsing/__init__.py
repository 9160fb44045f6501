"""Type inference for columns of text, and parsing of numbers and dates."""

lazy from flowtool.parsing.cast import apply_type_overrides, cast_columns, cast_values, fit_column_cast
lazy from flowtool.parsing.options import LoadResult, ParseOptions
lazy from flowtool.parsing.table_builder import build_table_from_strings

__all__ = [
    "LoadResult",
    "ParseOptions",
    "apply_type_overrides",
    "build_table_from_strings",
    "cast_columns",
    "cast_values",
    "fit_column_cast",
]
