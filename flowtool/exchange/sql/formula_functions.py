"""The SQL of the formula functions on numbers, on dates in milliseconds, and on conditions as 1, 0 or NULL."""

from sqlglot import exp

from flowtool.exchange.sql.builder import QueryBuilder
from flowtool.exchange.sql.expressions import Operand, Sql, cast_to_double, fill_template
from flowtool.exchange.sql.statement import build_select
from flowtool.model.reference_dates import LATEST_DATE_COUNT

# A result outside the domain or the range of a double is missing, and must not raise an error in the database.
TEMPLATES = {
    ("*", 2): "CASE WHEN ABS(x) > 1 AND ABS(y) > 1e305 / CASE WHEN ABS(x) > 1 THEN ABS(x) ELSE 1 END THEN NULL "
    "WHEN ABS(x) < 1e-160 OR ABS(y) < 1e-160 THEN 0 * x * y ELSE x * y END",
    ("/", 2): "CASE WHEN y = 0 THEN NULL WHEN ABS(x) < 1e-160 THEN 0 * x * y WHEN ABS(y) >= 1 THEN "
    "CASE WHEN ABS(x) > 1 OR ABS(y) < 1e160 THEN x / y ELSE 0 * x END WHEN ABS(x) < ABS(y) * 1e305 THEN x / y END",
    ("log", 1): "CASE WHEN x > 0 THEN LN(x) END",
    ("log", 2): "CASE WHEN x > 0 AND y > 0 AND y <> 1 THEN LN(x) / LN(y) END",
    ("log10", 1): "CASE WHEN x > 0 THEN LN(x) / LN(10e0) END",
    ("log2", 1): "CASE WHEN x > 0 THEN LN(x) / LN(2e0) END",
    ("log1p", 1): "CASE WHEN x > -1 THEN LN(1 + x) END",
    ("exp", 1): "CASE WHEN x < -700 THEN 0 WHEN x < 702 THEN EXP(x) END",
    ("sqrt", 1): "CASE WHEN x >= 0 THEN SQRT(x) END",
    ("pow", 2): "CASE WHEN x = 0 THEN CASE WHEN y > 0 THEN 0 WHEN y = 0 THEN 1 END "
    "WHEN (x < 0 AND y <> FLOOR(y)) OR ABS(y) > 1e300 THEN NULL WHEN ABS(y) < 1e-100 THEN 1 + 0 * x "
    "WHEN y * LN(ABS(x)) < -700 THEN 0 WHEN y * LN(ABS(x)) < 702 THEN POWER(x, y) END",
    ("abs", 1): "ABS(x)",
    ("sign", 1): "SIGN(x)",
    ("floor", 1): "FLOOR(x)",
    ("rint", 1): "CASE WHEN x - 2 * FLOOR(x / 2e0) = 0.5e0 THEN FLOOR(x) ELSE FLOOR(x + 0.5e0) END",
    ("ceil", 1): "CEIL(x)",
    ("sin", 1): "SIN(x)",
    ("cos", 1): "COS(x)",
    ("tan", 1): "TAN(x)",
    ("negate", 1): "0 - x",
    ("not", 1): "1 - x",
    ("days", 2): "FLOOR(x / 864e5) - FLOOR(y / 864e5)",
    ("date", 1): "FLOOR(x / 864e5) * 864e5",
    ("weekday", 1): "FLOOR(x / 864e5) + 4 - 7 * FLOOR((FLOOR(x / 864e5) + 3) / 7e0)",
    ("hour", 1): "FLOOR(x / 36e5) - 24 * FLOOR(x / 864e5)",
    ("minute", 1): "FLOOR(x / 6e4) - 60 * FLOOR(x / 36e5)",
}
"""By function name and argument count. The arguments `x` and `y` are variables or constants."""
CALENDAR_FUNCTIONS = ("year", "quarter", "month", "day")
ROUND_TEMPLATE = (
    "CASE WHEN ABS(x) > high THEN x WHEN ABS(x) < low THEN 0 "
    "ELSE SIGN(x) * FLOOR(ABS(x) * factor * 1.0000000000000002e0 + 0.5e0) / factor END"
)


def extract_calendar_part(builder: QueryBuilder, name: str, milliseconds: Sql) -> Sql:
    """Return one of `CALENDAR_FUNCTIONS`, by arithmetic on years that start in March, which every dialect has."""

    def define(template: str, **operands: Operand) -> Sql:
        return builder.define_variable(name, fill_template(template, **operands))

    days = define("FLOOR(x / 864e5) + 719468", x=milliseconds)  # since 0000-03-01
    century = fill_template("FLOOR((4 * d + 3) / 146097e0)", d=days)
    julian_days = define("d + c - FLOOR(c / 4e0)", d=days, c=century)  # as if every fourth year were a leap year
    year = fill_template("FLOOR((4 * j + 3) / 1461e0)", j=julian_days)
    day_of_year = define("j - FLOOR(1461 * y / 4e0)", j=julian_days, y=year)
    months = fill_template("FLOOR((5 * d + 2) / 153e0)", d=day_of_year)  # since March
    month = fill_template("m + 3 - 12 * FLOOR(m / 10e0)", m=months)
    return {
        "year": fill_template("y + FLOOR(m / 10e0)", y=year, m=months),
        "quarter": fill_template("FLOOR((m + 2) / 3e0)", m=month),
        "month": month,
        "day": fill_template("d + 1 - FLOOR((153 * m + 2) / 5e0)", d=day_of_year, m=months),
    }[name]


def build_latest_date(builder: QueryBuilder, milliseconds: Sql, training_date: float | None) -> Sql:
    """Return the date up to which the table's rows were recorded, by the rule of `model/reference_dates.py`."""
    rows = exp.Subquery(
        this=build_select(builder, milliseconds, "moment", []), alias=exp.TableAlias(this=exp.to_identifier("_dates"))
    )
    moment = exp.column("moment", quoted=True)
    latest = exp.select(moment).from_(rows, copy=False).where(fill_template("x IS NOT NULL", x=moment), copy=False)
    latest = latest.order_by(exp.Ordered(this=moment, desc=True, nulls_first=False), copy=False)
    result = fill_template(
        "CASE WHEN MAX(x) >= t OR (COUNT(*) = n AND t - MAX(x) > MAX(x) - MIN(x) + 864e5) THEN MAX(x) "
        "ELSE COALESCE(t, MAX(x)) END",
        x=moment,
        t=cast_to_double(training_date),
        n=LATEST_DATE_COUNT,
    )
    source = latest.limit(LATEST_DATE_COUNT, copy=False).subquery("_latest", copy=False)
    return exp.Subquery(this=exp.Select(expressions=[result], from_=exp.From(this=source)))
