"""The SQL that differs between databases, beyond what sqlglot translates. Templates take the operand `x`."""

from dataclasses import dataclass
from typing import Literal

DialectName = Literal["sqlite", "postgres", "mysql", "tsql", "bigquery", "duckdb"]

NUMBER_PATTERN = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,3})? *$"


@dataclass(frozen=True)
class Dialect:
    name: DialectName
    title: str
    to_text: str
    """A column of any type as text, in a collation that distinguishes case and accents."""
    to_number: str
    """A numeric column, or text that holds numbers, as a double. NaN is NULL."""
    parse_number: str
    """Text as a double, or NULL if it is not a number."""
    to_milliseconds: str
    """The local time of a date, a timestamp or ISO text, in milliseconds since 1970."""
    today: str = "CURRENT_DATE"
    to_comparable: str = "x"
    """Text in a form whose comparison does not ignore trailing spaces."""
    least: str = "LEAST"
    greatest: str = "GREATEST"
    max_case_depth: int = 12
    """The parser of SQLite before 3.46 has a stack of 100 entries."""
    max_stage_count: int = 100


# not translated
DIALECTS: dict[str, Dialect] = {
    dialect.name: dialect
    for dialect in (
        Dialect(
            "sqlite",
            "SQLite",
            to_text="CAST(x AS TEXT) COLLATE BINARY",
            # The comparison converts text only if all of it is a number, whereas CAST gives 0 for any text.
            to_number="CASE WHEN x = CAST(x AS REAL) OR TYPEOF(x) = 'integer' THEN CAST(x AS REAL) END",
            parse_number="CASE WHEN x = CAST(x AS REAL) THEN CAST(x AS REAL) END",
            to_milliseconds="ROUND((JULIANDAY(CASE WHEN x GLOB '*:*[-+][0-9][0-9]:[0-9][0-9]' "
            "THEN SUBSTR(x, 1, LENGTH(x) - 6) ELSE x END) - 2440587.5) * 86400000)",
            today="DATE('now', 'localtime')",
            least="MIN",
            greatest="MAX",
        ),
        Dialect(
            "postgres",
            "PostgreSQL",
            to_text='CAST(x AS TEXT) COLLATE "C"',
            to_number="NULLIF(CAST(x AS DOUBLE PRECISION), 'NaN')",
            parse_number=f"CASE WHEN x ~ '{NUMBER_PATTERN}' AND x !~ '[eE][-+]?[3-9][0-9][0-9]' "
            "THEN CAST(x AS DOUBLE PRECISION) END",
            to_milliseconds="CASE WHEN ISFINITE(CAST(x AS TIMESTAMP)) "
            "THEN FLOOR(EXTRACT(EPOCH FROM CAST(x AS TIMESTAMP)) * 1000) END",
        ),
        Dialect(
            "mysql",
            "MySQL, MariaDB",
            to_text="CAST(x AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin",
            to_number=f"CASE WHEN REGEXP_INSTR(x, '{NUMBER_PATTERN}') > 0 THEN CAST(CONCAT(x) AS DOUBLE) END",
            parse_number=f"CASE WHEN REGEXP_INSTR(x, '{NUMBER_PATTERN}') > 0 THEN CAST(x AS DOUBLE) END",
            to_milliseconds="FLOOR(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', "
            "REGEXP_REPLACE(x, '(Z|[-+][0-9]{2}:[0-9]{2})$', '')) / 1e3)",
            to_comparable="CAST(x AS BINARY)",
            max_stage_count=60,  # a join has at most 61 tables
        ),
        Dialect(
            "tsql",
            "SQL Server",
            to_text="CAST(x AS NVARCHAR(4000)) COLLATE Latin1_General_100_BIN2",
            to_number="CAST(x AS FLOAT)",
            parse_number="TRY_CAST(NULLIF(x, '') AS FLOAT)",
            to_milliseconds="DATEDIFF_BIG(MILLISECOND, CAST('1970-01-01' AS DATETIME2), CAST(x AS DATETIME2))",
            today="CAST(GETDATE() AS DATE)",
            max_case_depth=8,  # the limit is 10
        ),
        Dialect(
            "bigquery",
            "BigQuery",
            to_text="CAST(x AS STRING)",
            to_number="IF(IS_NAN(CAST(x AS FLOAT64)), NULL, CAST(x AS FLOAT64))",
            parse_number=f"IF(REGEXP_CONTAINS(x, '{NUMBER_PATTERN}'), SAFE_CAST(x AS FLOAT64), NULL)",
            to_milliseconds="UNIX_MILLIS(CAST(x AS TIMESTAMP))",
        ),
        Dialect(
            "duckdb",
            "DuckDB",
            to_text='CAST(x AS TEXT) COLLATE "binary"',
            to_number="NULLIF(TRY_CAST(x AS DOUBLE), 'NaN')",
            parse_number=f"CASE WHEN REGEXP_MATCHES(x, '{NUMBER_PATTERN}') THEN TRY_CAST(x AS DOUBLE) END",
            to_milliseconds="EPOCH_MS(CAST(x AS TIMESTAMP))",
        ),
    )
}
