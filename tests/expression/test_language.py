import math
import random
import unicodedata
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from flowtool import FlowtoolError, Table, expression, prep
from flowtool.data import Column, ColumnType, arrow
from flowtool.expression.functions import FUNCTIONS_BY_NAME
from tests.tables import make_table, to_approx_rows, to_rows


def normalize_nfd(text):
    return unicodedata.normalize("NFD", text)


TABLE = make_table(
    x=[1, 4, np.nan],
    y=[2.5, 0, -2.5],
    city=["Huế", normalize_nfd("Hà Nội"), None],
    day=pd.to_datetime(["2024-02-29 18:30", "2023-12-31 00:00", None]),
    **{"thu nhập": [10, 20, 30], "a-b]": [7, 8, 9]},
).with_column(
    Column("note", ColumnType.STRING),
    [arrow.take_or_null(arrow.from_strings([" 12.5", normalize_nfd("Huế")]), np.array([0, 1, -1]))],
)


def evaluate_formula(text, table=TABLE):
    return [row[-1] for row in to_rows(prep.apply_formula(table, "out", text))]


EXPECTED_RESULTS = {
    "1 + 2 * 3 ^ 2 - 8 / 4 / 2": [18] * 3,
    "-2 ^ 2 + 2 ** -1 + 2 ^ 3 ^ 2": [508.5] * 3,
    "= X × 2 − 1": [1, 7, None],
    "x / y": [0.4, None, None],
    "x / y > 0": [1, None, None],
    "x ^ 0": [1, 1, None],
    "-7 % 3": [2] * 3,
    "7%4 + 7 % -4 + max(100,200)": [202] * 3,
    "LN(y)": [math.log(2.5), None, None],
    "log(8; 2) + log10(100) + sqrt(x)": [6, 7, None],
    "round(y) + round(1.005, 2)": [4.01, 1.01, -1.99],
    "round(1250, -2)": [1300] * 3,
    "x <> 1": [0, 1, None],
    "x > 1 or y < 0": [0, 1, 1],
    "x > 0 && y > 0": [1, 0, 0],
    "not x = 1 and true": [0, 1, None],
    "OR(x = 1, NOT(y >= 0))": [1, 0, 1],
    "(x > 0) & (y > 0)": [1, 0, 0],
    "0 <= y < 2": [0, 1, 0],
    "x in (4, -5)": [0, 1, None],
    "x not in (y + 4, 7)": [1, 0, None],
    "(y > 0) + (y >= 0)": [2, 1, 0],
    "IF(x > 2, “big”, ‘small’)": ["small", "big", None],
    'if(y > 0, "up", y < 0, "down", "flat")': ["up", "flat", "down"],
    "if(y > 0, city)": ["Huế", None, None],
    "if(y = 0, blank(), day)": ["2024-02-29T18:30:00", None, None],
    "ifmissing(x, mean(x))": [1, 4, 2.5],
    'ifmissing(city, "none")': ["Huế", "Hà Nội", "none"],
    "ismissing(x) + missing(city) + missing(day) + missing(note)": [0, 0, 4],
    "thu nhập + [thu nhập] + `a-b]` + [a-b]]]": [34, 56, 78],
    normalize_nfd("thu nhập / 10"): [1, 2, 3],
    'city = "Hà Nội"': [0, 1, None],
    normalize_nfd("city is not 'Huế'"): [0, 1, None],
    'city in ("Huế", "Hà Nội")': [1, 1, None],
    'note = "Huế"': [0, 1, None],
    "note = city": [0, 0, None],
    '"a" = "a"': [1] * 3,
    'contains(city, "HÀ")': [0, 1, None],
    'upper(left(city, 2)) & "-" & x & right(city, 1)': ["HU-1ế", "HÀ-4i", None],
    'mid("say ""hi""", 5, 3)': ['"hi'] * 3,
    "len(note)": [5, 3, None],
    "number(note)": [12.5, None, None],
    "text(day) & text(84912345678901)": ["2024-02-29 18:30:0084912345678901", "2023-12-3184912345678901", None],
    "day - 2023-12-30": [61 + 18.5 / 24, 1, None],
    'days("2024-03-01", day)': [1, 61, None],
    "max(day) - day": [0, 60 + 18.5 / 24, None],
    "date(day) + 1": ["2024-03-01T00:00:00", "2024-01-01T00:00:00", None],
    "date(2024, 12 + x, 1)": ["2025-01-01T00:00:00", "2025-04-01T00:00:00", None],
    "date(text(day)) = day": [1, 1, None],
    "day + 1e9": [None] * 3,
    'day <= "2024-02-29"': [1, 1, None],
    "day < 2024-02-29 12:00": [0, 1, None],
    "day in (2024-02-29, 2020-01-01)": [1, 0, None],
    "year(day) * 10000 + month(day) * 100 + day(day)": [20240229, 20231231, None],
    "quarter(day) & weekday(day) & hour(day) & minute(day)": ["141830", "4700", None],
    "today() > day": [1, 1, None],
    "max(x, y)": [2.5, 4, None],
    "AVERAGE(x, y) + SUM(x, y)": [5.25, 6, -5],
    "sum(x) + count(city) + median(y) + sd(y) + percentile(thu nhập, 0.25)": [24.5] * 3,
    "max(abs(x - mean(x)))": [1.5] * 3,
    "mean(if(y > 9, x))": [None] * 3,
}


@pytest.mark.parametrize("text", EXPECTED_RESULTS)
def test_formula_gives_expected_values(text):
    for table in TABLE, TABLE.split_into_blocks(3):
        assert [evaluate_formula(text, table)] == to_approx_rows([EXPECTED_RESULTS[text]])


@pytest.mark.parametrize(
    ("text", "expected_span", "hint"),
    [
        ("1 + ctiy", "ctiy", 'Did you mean "city"'),
        ("lgo(x)", "lgo(x)", 'Did you mean "log"'),
        ('city = "Hue"', '"Hue"', 'Did you mean "Huế"'),
        ("city = Huế", "Huế", 'needs quotes: "Huế"'),
        ('"x" * 2', '"x"', "For the column, write x"),
        ('"city" = "Huế"', '"city" = "Huế"', "For the column, write city"),
        ("ATT2 + 1", "ATT2", "number 2 is y"),
        ("x = null", "null", "missing(column)"),
        ("2 * city", "city", "a number is needed"),
        ("day - 31/12/2023", "31/12/2023", "as in 2024-12-31"),
        ("day > 2023", "day > 2023", "mixes a date with a number"),
        ("day > 2023-02-30", "2023-02-30", "not a date"),
        ("x * 1,5", ",", "decimal point"),
        ("max(x; 1,5)", ",", "decimal point"),
        ("x > 1 & y < 2", "x > 1 & y < 2", "write: and"),
        ('city = "Huế" & (x > 1)', '"Huế" & (x > 1)', "write: and"),
        ("x * 10% + 5", "10%", "0.1 for 10%"),
        ("x * 2.5%", "2.5%", "0.1 for 10%"),
        ("min(x, 10,000)", "10,000", "no separators"),
        ("log(x", "", "closing )"),
        ("x +", "", "missing at the end"),
        ('x = "a', '"', "never closed"),
        ("round()", "round()", "round(x, decimals)"),
        ("__import__('os')", "__import__('os')", "no function"),
        ("(" * 100 + "1" + ")" * 100, "(", "nested over"),
        ("1" + " + 1" * 300, "+", "chains over 200 operators"),
    ],
)
def test_error_reports_span_and_hint(text, expected_span, hint):
    with pytest.raises(expression.FormulaError) as exc_info:
        expression.check_formula(text, TABLE.schema)
    assert text[exc_info.value.start : exc_info.value.end] == expected_span
    assert hint in str(exc_info.value)


def test_formulas_near_size_limits_evaluate():
    assert evaluate_formula("abs(" * 62 + "x" + " + 1" * 130 + ")" * 62) == [131, 134, None]
    assert evaluate_formula(f"x in ({', '.join(map(str, range(2, 3000)))})") == [0, 1, None]
    with pytest.raises(FlowtoolError, match="20,000 characters"):
        evaluate_formula("1" * 20_001)


def test_weights_equal_repeated_rows():
    weighted, repeated = make_table(x=[1, 2, 7, 99], weights=[2, 1, 3, 0]), make_table(x=[1, 1, 2, 7, 7, 7])
    for name in "mean", "sum", "count", "median", "sd", "min", "max":
        assert evaluate_formula(f"{name}(x)", weighted)[0] == pytest.approx(evaluate_formula(f"{name}(x)", repeated)[0])


def test_any_column_name_and_string_can_be_quoted():
    for name in "and", "1st", "a]]b[", 'it\'s "so"', "x y", "", "`", "Sepal.Length":
        table = Table.from_columns([Column(name, ColumnType.NOMINAL, (name,))], [np.zeros(1, np.int32)])
        assert evaluate_formula(
            f"{expression.quote_column_name(name)} = {expression.quote_string_literal(name)}", table
        ) == [1]


def test_random_formula_evaluates_or_raises_flowtool_error():
    rng = random.Random(1)
    atoms = ["x", "y", "city", "day", "note", "0", "2", "-1", "1e308", "1e999", '"Huế"', '""', "2024-01-31", "blank()"]
    atoms += ["true", '"2024-01-31"', 'if(false, "a")', "if(false, 2024-01-31)"]
    operators = ["+", "-", "*", "/", "^", "%", "&", "=", "<>", "<", "and", "or"]
    names = [name for name in FUNCTIONS_BY_NAME if name.isalnum()]

    def generate_formula(depth):
        draw = rng.random()
        if not depth or draw < 0.2:
            return rng.choice(atoms)
        if draw < 0.45:
            return f"({generate_formula(depth - 1)} {rng.choice(operators)} {generate_formula(depth - 1)})"
        head = f"{rng.choice(atoms)} in " if draw < 0.5 else rng.choice(names)
        return f"{head}({', '.join(generate_formula(depth - 1) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3])))})"

    success_count, first_row = 0, TABLE.take(np.array([0]))
    for _ in range(2500):
        text = generate_formula(rng.choice([1, 1, 2, 3]))
        if rng.random() < 0.2:
            index = rng.randrange(len(text))
            text = text[:index] + rng.choice([*"()[],;'\"“.\\\0\ud800²٣😀 ", ""]) + text[index + 1 :]
        with suppress(FlowtoolError):
            table = rng.choice([TABLE, TABLE.split_into_blocks(4)])
            result = prep.apply_formula(table, "out", text)
            assert len(result.cells("out")) == 3, text
            assert str(table.apply(result.steps[0]).cells("out")) == str(result.cells("out")), text
            single_row_result = first_row.apply(result.steps[0])
            assert str(single_row_result.cells("out")) == str(result.cells("out")[:1]), text
            success_count += 1
    assert success_count > 600


@pytest.mark.parametrize(
    "text",
    [
        "if(x > 1, 0,5)",
        "if(x > 5,0, 1)",
        "min(x, 1,500)",
        "max(x,0,5)",
        "ifmissing(x,1,500)",
        "if(x > 1, 2,500)",
        "x in (1,500, 2,500)",
    ],
)
def test_ambiguous_comma_in_number_raises_error(text):
    with pytest.raises(FlowtoolError, match="can be one number or two values"):
        evaluate_formula(text)


@pytest.mark.parametrize("text", ["if(x>1,100,200)", "if(x in (1,4,500), 1, 0)", "round(x/3,2)", "min(x,1.5,500)"])
def test_commas_without_spaces_separate_arguments(text):
    assert evaluate_formula(text) == evaluate_formula(text.replace(",", ", "))


@pytest.mark.parametrize("text", ["if(x > 1, 1,0)", "if(x > 1, 0,1)", "2 * (if(x > 2, 1,0))"])
def test_zero_one_arguments_need_no_space(text):
    assert evaluate_formula(text) == evaluate_formula(text.replace(",", ", "))


def test_percentile_accepts_boolean_fraction():
    assert evaluate_formula("percentile(x, true)") == evaluate_formula("max(x)")
