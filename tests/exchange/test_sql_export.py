"""The exported SELECT gives the result of `apply` on real databases."""

import unicodedata
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from flowtool import FlowtoolError, Table, node, prep
from flowtool.data import ColumnType
from flowtool.exchange import format_sql

pytestmark = pytest.mark.filterwarnings("ignore::flowtool.FlowtoolWarning")

INCOME, CITY = 'in"come` %', "ci'ty\\"
CITIES = ["O'Brien", "back\\slash\\", "Hà Nội", "Đà  Nẵng", '50% "off"']
VARIANTS = ["o'brien ", " HÀ\tNỘI", unicodedata.normalize("NFD", "Hà Nội"), "đà nẵng", "Ha Noi", "unseen", "", None]
COLUMN_TYPES = {
    "id": "INTEGER",
    "age": "INTEGER",
    INCOME: "DOUBLE PRECISION",
    "price": "DECIMAL(12, 2)",
    CITY: "VARCHAR(40)",
    "grade": "VARCHAR(10)",
    "member": "BOOLEAN",
    "flag": "BOOLEAN",
    "joined": "DATE",
}


def make_frame(seed, row_count, is_training):
    random = np.random.default_rng(seed)
    columns = {
        "id": range(row_count),
        "age": random.integers(18, 70, row_count) if is_training else random.integers(-5, 120, row_count),
        INCOME: random.lognormal(10, 1, row_count),
        "price": random.normal(20, 15, row_count).round(2),
        CITY: random.choice(np.array(CITIES + VARIANTS * (not is_training), object), row_count),
        "grade": random.choice(["aB", "Ab", "x1", *["AB", "aB ", "X1 "] * (not is_training)], row_count),
        "member": random.choice(["true", "false"], row_count),
        "flag": random.integers(0, 2, row_count),
        "joined": pd.Timestamp("2023-11-01") + pd.to_timedelta(random.integers(0, 500 + 40 * seed, row_count), "D"),
    }
    frame = pd.DataFrame(columns)
    if is_training:
        frame["amount"] = frame.age + frame.price + frame[CITY].map(CITIES.index) * 9 + (frame.grade == "aB") * 20
        frame["amount"] += frame.flag * 15 + (frame.member == "true") * 15 + np.log(frame[INCOME]) * 10
        frame["label"] = pd.qcut(frame.amount, 3, ["lo'w", "mid\\", "Đỉnh"])
    else:
        frame.loc[:7, INCOME] = [0, -1, 1e140, -1e140, 1e-300, 5e-320, 1e18, -3e9]
    for name in list(COLUMN_TYPES)[1:]:
        frame[name] = frame[name].mask(random.random(row_count) < (0.03 if is_training else 0.1))
    return frame


def to_table(frame):
    return Table.from_pandas(frame.astype(dict.fromkeys((CITY, "grade", "member"), "category")))


@cache
def get_scoring_frame():
    return make_frame(2, 150, False)


@cache
def get_scoring_table():
    return to_table(get_scoring_frame())


@cache
def get_training_table(target):
    unused_names = {"id", "amount", "label"} - {target}
    return to_table(make_frame(1, 120, True).drop(columns=list(unused_names)))


def fit_model(learner, settings, steps=()):
    table = get_training_table(settings.get("class_column"))
    for step in steps:
        table = table.apply(step) if not isinstance(step, tuple) else node(step[0], **step[1])(data=table).data
    return node(learner, **settings)(data=table).model


def make_formula(expression, name="result"):
    return "formula", {"name": name, "expression": expression}


KMEANS, LABEL, AMOUNT = {"k": 5}, {"class_column": "label"}, {"class_column": "amount"}
CASES = {
    "balanced": ("kmeans", KMEANS | {"names": ["it's", "a\\b\n -- c", "Khách"], "columns": list(COLUMN_TYPES)[1:]}),
    "weights": ("kmeans", KMEANS | {"column_weights": {"age": 3, "grade": 0, CITY: 2}, "replace_missing": False}),
    "range": ("kmeans", KMEANS | {"scale": "range", "replace_missing": False}),
    "standard": ("kmeans", KMEANS | {"scale": "standard", "distance": "manhattan"}),
    "unscaled": ("kmeans", KMEANS | {"scale": "none"}),
    "ties": ("kmeans", KMEANS | {"scale": "range", "columns": [CITY, "grade", "member"]}),
    "j48": ("decision-tree", LABEL),
    "j48-binary": ("decision-tree", LABEL | {"weka_options": "-U -B -A -M 1"}),
    "regression-tree": ("decision-tree", AMOUNT),
    "forest": ("random-forest", LABEL | {"trees": 3}),
    "boosting": ("gradient-boosting", LABEL | {"rounds": 3}),
    "adaboost": ("adaboost", LABEL),
    "id3": ("decision-tree", LABEL | {"method": "id3", "columns": [CITY, "grade"]}, [("replace-missing", {})]),
    "restored": ("linear-regression", AMOUNT, [("standardize", {}), ("pca", {}), ("kmeans", {"method": "classic"})]),
    "one-r": ("one-r", LABEL),
    "logistic": ("logistic-regression", LABEL),
    "scaled": (
        "linear-regression",
        AMOUNT,
        [("replace-missing", {}), ("normalize", {"columns": ["age"]}), ("nominal-to-binary", {})],
    ),
    "pca": ("kmeans", KMEANS, [("standardize", {}), ("pca", {})]),
    "bins": (
        "linear-regression",
        AMOUNT,
        [
            prep.CapStep({"price": prep.outliers.Bounds(5.0, 30.0)}),
            prep.MaskStep("flag", ("age", "grade")),
            prep.EditColumnsStep({CITY: prep.ColumnEdit("town", "nominal", merge={"Hà Nội": "O'Brien"})}),
            ("discretize", {"columns": [INCOME]}),
            ("numeric-to-nominal", {"columns": ["flag"]}),
        ],
    ),
}
FORMULAS = [
    "age / 7 + price * age - age % 4 + 1 / (age - 30)",
    "log(price) + sqrt(age) + log10(age) + log1p(price) + pow(price, 0.5) + exp(-age * 20) + abs(price) ^ flag",
    f"ifmissing(sign([{INCOME}] * [{INCOME}] * 1e-30), 7) + round(price / 3, 1) + round(age / 2) + ceil(price)",
    "sum(age, price) + mean(age, flag) + min(age, price) + max(age, 40) - mean(price)",
    "year(joined) + 3 * month(joined) + 7 * day(joined) + 11 * quarter(joined) + 13 * weekday(joined + 0.5)",
    "days(max(joined), joined) + (today() - joined) / 2 + (joined >= 2024-06-01) * 50",
    'if(age > 40 and not price < 10 or grade in ("aB", "x1"), 3, missing(member), 20, 20 < age <= 30)',
    f'if(age < 30, "young", ifmissing(lower([{CITY}]), "none"))',
    f'contains([{CITY}], "NỘ") + 2 * startswith([{CITY}], "50%") + 4 * ([{CITY}] <> "O\'Brien")',
    f'left([{CITY}], 2) & "-" & right(grade, 1)',
    f'len([{CITY}]) + 5 * (mid([{CITY}], 2, 1) = "à") + ifmissing(number(right(grade, 1)), 9) + (grade = member)',
]
for index, formula in enumerate(FORMULAS):
    CASES[f"formula-{index}"] = ("linear-regression", AMOUNT | {"columns": ["result"]}, [make_formula(formula)])


@cache
def get_model(case):
    return fit_model(*CASES[case])


def format_literal(value, column_type, dialect):
    if pd.isna(value):
        return "NULL"
    if column_type == "BOOLEAN":
        return "TRUE" if value in ("true", 1) else "FALSE"
    text = str(value.date()) if column_type == "DATE" else value
    return exp.convert(text).sql(dialect)


def create_table(database, frame, column_types):
    dialect = database.dialect
    definitions = [f"{exp.to_identifier(name, True).sql(dialect)} {kind}" for name, kind in column_types.items()]
    rows = [
        ", ".join(format_literal(row[name], kind, dialect) for name, kind in column_types.items())
        for row in frame.to_dict("records")
    ]
    database.execute(
        f"CREATE TABLE customers ({', '.join(definitions)})", f"INSERT INTO customers VALUES ({'), ('.join(rows)})"
    )


@cache
def apply_model(model, table, **settings):
    result = model.apply(table, allow_mismatch=True, **settings).to_pandas()
    return result["cluster" if "cluster" in result else "prediction"].tolist()


def assert_same_results(database, case, model, table, **settings):
    query = format_sql(model, dialect=database.dialect, table="customers", **settings)
    rows = sorted(database.fetch_rows(query), key=lambda row: row[0])
    expected = apply_model(model, table, **settings)
    assert len(rows[0]) == len(table.schema) + 1
    actual = [row[-1] for row in rows]
    assert actual == (expected if isinstance(expected[0], str) else pytest.approx(expected, rel=1e-9)), case


def test_query_gives_the_results_of_apply(database):
    create_table(database, get_scoring_frame(), COLUMN_TYPES)
    for case in CASES:
        assert_same_results(database, case, get_model(case), get_scoring_table())


@pytest.mark.parametrize("dialect", ["tsql", "bigquery", "duckdb"])
def test_other_dialects_parse(dialect):
    for case in ("ties", "boosting", "formula-5", "formula-8"):
        statements = sqlglot.parse(format_sql(get_model(case), dialect=dialect, table="sales.customers"), dialect)
        assert [statement.named_selects[-1] for statement in statements] == [
            "cluster" if case == "ties" else "prediction"
        ]


def test_numbers_and_flags_match_their_labels(database):
    training = pd.DataFrame(
        {"id": 0, "size": ["1", "2.5", "10"] * 4, "active": ["yes", "no"] * 6, "code": ["7", "8", "x"] * 4}
    )
    table = Table.from_pandas(training.assign(amount=range(12)))
    table = table.apply(prep.EditColumnsStep({"code": prep.ColumnEdit(type="numeric")}))
    model = node("linear-regression", class_column="amount", columns=["size", "active", "code"])(data=table).model
    frame = pd.DataFrame(
        {"id": range(4), "size": [1, 2.5, 3, None], "active": [1, 0, None, 1], "code": ["8", "9", "y", "7"]}
    )
    create_table(database, frame, {"id": "INTEGER", "size": "DECIMAL(5, 2)", "active": "BOOLEAN", "code": "TEXT"})
    assert_same_results(database, "labels", model, Table.from_pandas(frame))


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_reference_dates(database):
    model, frame = get_model("formula-5"), get_scoring_frame()
    for rows in (frame[frame.joined < "2024-03-01"], frame[:5]):
        create_table(database, rows, COLUMN_TYPES)
        assert_same_results(database, "latest", model, to_table(rows))
        assert_same_results(database, "fixed", model, to_table(rows), as_of="2025-02-03")
        database.execute("DROP TABLE customers")


def test_existing_cluster_column_is_renamed(database):
    frame = pd.DataFrame({"size": [1, 2, 8, 9], "Cluster": ["old"] * 4})
    model = node("kmeans", k=2, columns=["size"], names=["a", "b"])(data=Table.from_pandas(frame)).model
    create_table(database, frame, {"size": "INTEGER", "Cluster": "TEXT"})
    for column, added_names in (("", ["previous_cluster", "cluster"]), ("segment", ["Cluster", "segment"])):
        query = format_sql(model, dialect=database.dialect, table="customers", column=column)
        result = node("sql-loader", connection=database.connection, query=query)().data.to_pandas()
        assert list(result) == ["size", *added_names]
        assert result.iloc[:, 2].tolist() == model.apply(Table.from_pandas(frame)).to_pandas().cluster.tolist()


def test_earlier_result_in_the_scored_table_is_renamed(database):
    frame = pd.DataFrame({"size": [1, 2, 8, 9]})
    model = node("kmeans", k=2)(data=Table.from_pandas(frame)).model
    create_table(database, frame.assign(cluster="old"), {"size": "INTEGER", "cluster": "TEXT"})
    query = format_sql(model, dialect=database.dialect, table="customers", connection=database.connection)
    result = node("sql-loader", connection=database.connection, query=query)().data.to_pandas()
    assert list(result) == ["size", "previous_cluster", "cluster"]
    assert result.cluster.tolist() == model.apply(Table.from_pandas(frame)).to_pandas().cluster.tolist()


def fit_text_model(frame, expression, city_type, steps=()):
    table = Table.from_pandas(frame).apply(prep.EditColumnsStep({"city": prep.ColumnEdit(type=ColumnType(city_type))}))
    table = Table.from_columns(table.schema, [table.cells(name) for name in table.schema.names])
    for node_type, settings in (*steps, make_formula(expression)):
        table = node(node_type, **settings)(data=table).data
    return node("linear-regression", class_column="amount", columns=["result"])(data=table).model


def test_formulas_turn_unseen_text_into_known_labels(database):
    cities = ["Huế", "HUẾ", "Vinh", "Vinh ", "Sa Pa"]
    training = pd.DataFrame({"id": range(30), "city": cities * 6, "home": "Ely", "amount": [9, 9, 4, 4, 1] * 6})
    training.loc[:2, ["city", "amount"]] = None, 20
    cities = [*cities, "hUế", " huế\xa0", "VINH", "SA PA", "Ely", "ELY", "Hue", None]
    frame = pd.DataFrame({"id": range(len(cities)), "city": cities, "home": "Ely"})
    create_table(database, frame, {"id": "INTEGER", "city": "TEXT", "home": "TEXT"})
    for case in (
        ("upper(trim(ifmissing(city, home)))", "nominal"),
        ("lower(city)", "string"),
        ("ifmissing(city, home)", "string"),
        ('lower(city) = "huế"', "nominal", [("replace-missing", {"columns": ["city"]})]),
    ):
        assert_same_results(database, case, fit_text_model(training, *case), Table.from_pandas(frame))


def test_text_function_of_many_labels_is_refused():
    frame = pd.DataFrame({"city": [f"{'ab'[i % 2]} town {i}" for i in range(120)] * 3, "amount": [1, 5] * 180})
    with pytest.raises(FlowtoolError, match='text functions of "city"'):
        format_sql(fit_text_model(frame, "left(city, 1)", "nominal"), dialect="sqlite", table="t")
    assert "town" not in format_sql(fit_text_model(frame, "left(city, 1)", "string"), dialect="sqlite", table="t")


@pytest.mark.parametrize("scale", ["auto", "range"])
def test_ids_and_rare_labels_stay_out_of_the_query(scale):
    names = [f"person {index}" for index in range(40)]
    teams = [f"team {index}" for index in range(32)] * 5 + ["red"] * 60
    frame = pd.DataFrame({"email": [f"u{i}@example.com" for i in range(260)], "team": names + teams})
    table = Table.from_pandas(frame.assign(size=np.arange(260) % 7).astype({"team": "category"}))
    table = node("formula", name="is_mail", expression='contains(email, "u1")')(data=table).data
    model = node("kmeans", k=2, scale=scale, columns=["team", "size", "is_mail"])(data=table).model
    query = format_sql(model, dialect="postgres", table="customers")
    assert "'red'" in query
    assert "person" not in query
    assert "example.com" not in query
    with pytest.raises(FlowtoolError, match='uses the id "email"'):
        format_sql(node("kmeans", k=2, columns=["email", "size"])(data=table).model, dialect="sqlite", table="t")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (("naive-bayes", LABEL), "the model naive-bayes"),
        (
            ("one-r", LABEL | {"columns": ["result"]}, [make_formula("date(2020, age, 1)")]),
            'date\\(2020, age, 1\\)" in the formula for "result"',
        ),
    ],
)
def test_unsupported_parts_are_refused_by_name(case, message):
    with pytest.raises(FlowtoolError, match=f"SQL cannot express .*{message}"):
        format_sql(fit_model(*case), dialect="sqlite", table="customers")


def test_save_model_writes_the_query(tmp_path):
    model, settings = get_model("ties"), {"dialect": "mysql", "table": "shop.customers"}
    node("save-model", path=tmp_path / "model.sql", **settings)(model=model)
    text = (tmp_path / "model.sql").read_text("utf-8")
    assert text == format_sql(model, **settings) + "\n"
    assert "`shop`.`customers`" in text


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_wide_model_stays_within_the_column_limit(database):
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(size=(40, 45))).add_prefix("x")
    model = node("kmeans", k=2)(data=Table.from_pandas(frame)).model
    frame.insert(0, "id", range(len(frame)))
    create_table(database, frame, dict.fromkeys(frame, "DOUBLE PRECISION"))
    assert_same_results(database, "wide", model, Table.from_pandas(frame))
