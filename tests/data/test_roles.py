"""Codes and personal data are not features, and quantities are never taken for codes."""

import json

import numpy as np
import pytest

import flowtool
from flowtool.data.roles import IdKind, classify_id_columns, find_category_code_columns
from tests.tables import make_table
lazy from flowtool.io import detect_format, read_path

ROW_COUNT = 120
RNG = np.random.default_rng(0)
SEQUENCE = np.arange(ROW_COUNT)


def draw_integers(low, high):
    return RNG.integers(low, high, ROW_COUNT)


def draw_labels(*labels):
    return RNG.choice(labels, ROW_COUNT)


def draw_formatted(template, distinct_count=30):
    return [template.format(number) for number in draw_integers(0, distinct_count)]


def join_words(*word_lists):
    return [" ".join(words) for words in zip(*(draw_labels(*words.split()) for words in word_lists), strict=True)]


VIETNAMESE_NAMES = join_words("Nguyễn Trần Lê Phạm", "Văn Thị", "An Bình Cúc Dũng")
ENGLISH_NAMES = join_words("John Mary Zed Ola", "Smith Okafor Berg Rossi")
ID_COLUMNS = {
    IdKind.ROW_COUNTER: {
        "Unnamed: 0": RNG.permutation(100_000)[:ROW_COUNT],
        "index": SEQUENCE * 37,
        "level_0": SEQUENCE,
        "#": SEQUENCE + 1,
        "TT": SEQUENCE + 1,
        "Respondent": RNG.permutation(ROW_COUNT) + 5000,
        "Khách": np.sort(RNG.permutation(200)[:ROW_COUNT]),
        "Subject": np.append(SEQUENCE[:-1], 3),
    },
    IdKind.POSTCODE: {
        "ZIP": draw_labels(60614, 2134, 94110),
        "customer_zip_code_prefix": draw_integers(1000, 99999),
        "PostalCode": draw_labels("SW1A 1AA", "M1 1AE", "B33 8TH"),
        "Mã bưu điện": draw_labels(700000, 100000, 550000),
        "ma buu chinh": draw_labels(70000, 10000),
    },
    IdKind.TELEPHONE: {
        "Tel": draw_integers(2_000_000_000, 9_000_000_000),
        "Di động": draw_integers(320_000_000, 990_000_000),
        "dien thoai lien he": draw_formatted("0912 345 6{:02}"),
        "Phone (day)": SEQUENCE % 40 * 7919 + 2_025_550_101,
        "Field 8": [f'="09123456{number % 30:02}"' for number in SEQUENCE],
        "Field 7": draw_formatted("(202) 555-01{:02}"),
        "Home Phone": draw_formatted("'+120255501{:02}"),
    },
    IdKind.EMAIL: {"Login": draw_formatted("p{}@example.com", 4), "E-mail": draw_labels("none", "-", "a@example.com")},
    IdKind.ADDRESS: {
        "Address 1": draw_formatted("{} Elm", 5),
        "Địa chỉ giao hàng": draw_formatted("Thôn {}"),
        "Ship to": draw_formatted("{} Baker Street"),
        "Giao đến": draw_formatted("{}/4 Lê Lợi, Q.1"),
        "Nơi ở": ["Thôn Đông, xã An Bình", "Ấp Tây, xã Tân Phú"] * 60,
        "Link": [f"https://www.facebook.com/an.{number % 30}" for number in SEQUENCE],
        "Source": draw_formatted("192.0.2.{}"),
    },
    IdKind.PERSON_NAME: {
        "Surname": draw_labels("Berg", "Okafor", "Rossi"),
        "FIRSTNAME": draw_labels("Ola", "Zed", "Ann"),
        "CustomerName": ENGLISH_NAMES,
        "Customer": ENGLISH_NAMES,
        "Họ và tên": VIETNAMESE_NAMES,
        "ten_khach_hang": VIETNAMESE_NAMES,
        "Người tạo": draw_labels(*VIETNAMESE_NAMES[:4]),
        "What is your name?": ["Ola", "Zed", "Ann"] * 40,
        "Họ": draw_labels("Nguyễn", "Trần", "Lê"),
        "Phụ trách": VIETNAMESE_NAMES,
    },
    IdKind.ACCOUNT: {
        "Account": draw_integers(100_000, 999_999),
        "Số tài khoản": draw_integers(10**8, 10**13),
        "CCCD": draw_formatted("0790990000{:02}"),
        "Loan Number": draw_labels(*range(1_000_001, 9_000_000, 200_003)),
        "Client": draw_formatted("C{:03}"),
        "STK nhận tiền": SEQUENCE % 40 * 79_190_003 + 1_025_550_101,
        "Sold-to party": SEQUENCE % 40 + 100_001,
        "Số chứng từ": [f"BH{number % 40:05}" for number in SEQUENCE],
        "Field 9": draw_integers(4 * 10**14, 5 * 10**14),
    },
}
FEATURE_COLUMNS = {
    "children": draw_integers(0, 4),
    "no_of_orders": SEQUENCE,
    "year": SEQUENCE + 1900,
    "Tuổi": SEQUENCE,
    "x1": SEQUENCE,
    "unknown_measure": RNG.permutation(100_000)[:ROW_COUNT],
    "Account Balance": draw_integers(100_000, 999_999),
    "Account": np.round(RNG.lognormal(8, 2, ROW_COUNT)),
    "Doanh thu": draw_integers(2 * 10**9, 9 * 10**9),
    "Tiết kiệm": draw_integers(2 * 10**9, 9 * 10**9),
    "Age Group": draw_integers(1, 6),
    "Hộ": draw_labels("nghèo", "cận nghèo", "khá"),
    "Chủ đề": draw_formatted("Chủ đề {}"),
    "Căn hộ": draw_integers(3000, 9000) * 10**6,
    "Điện thoại": draw_integers(3000, 30_000) * 1000,
    "created": draw_integers(1_600_000_000, 1_700_000_000),
    "Mobile": draw_integers(0, 500),
    "Branch": draw_integers(0, 6),
    "Index": draw_integers(0, 6),
    "sales_by_region": draw_integers(1, 6),
    "Phone": draw_labels("iPhone 15", "Galaxy S24"),
    "Accepts Email Marketing": draw_labels("yes", "no"),
    "Address Type": draw_labels("home", "work"),
    "Default Address City": draw_formatted("Town {}"),
    "Name": draw_labels("Iris-setosa", "Iris-virginica", "Iris-versicolor"),
    "Product Name": draw_formatted("Model {}"),
    "Customer": draw_labels("New", "Returning", "Very Loyal"),
    "Customer Group Name": draw_labels("Retail", "Trade", "Staff"),
    "Tên nhóm khách hàng": draw_labels("Lẻ", "Sỉ", "VIP"),
    "Chi nhánh": draw_labels("Lê Lợi", "Trần Hưng Đạo", "Nguyễn Huệ"),
    "Nơi sinh": join_words("Hà Hải Bắc Quảng", "Nội Phòng Ninh Nam"),
    "Income band": draw_labels("0-10000", "10000-20000"),
}


@pytest.mark.parametrize("kind", ID_COLUMNS)
def test_id_columns_are_recognized(kind):
    table = make_table(spend=RNG.normal(size=ROW_COUNT), **ID_COLUMNS[kind])
    assert classify_id_columns(table, table.schema) == dict.fromkeys(ID_COLUMNS[kind], kind)
    assert [column.name for column in table.schema if column.role != "id"] == ["spend"]


@pytest.mark.parametrize(("other_name", "expected_role"), [("age", "id"), ("Y", "feature")])
def test_r_index_is_an_id_unless_it_is_a_coordinate(other_name, expected_role):
    table = make_table(X=SEQUENCE + 1, spend=SEQUENCE / 7, **{other_name: SEQUENCE % 9})
    assert table.schema["X"].role == expected_role


def test_quantities_and_categories_stay_features():
    table = make_table(**FEATURE_COLUMNS)
    assert [column.name for column in table.schema if column.role != "feature"] == []
    assert find_category_code_columns(table) == []


def test_category_codes_are_read_as_labels_unless_a_type_is_set(tmp_path):
    names = "Region", "sales_channel", "Khu vực", "product type"
    flowtool.save(make_table(**{name: draw_integers(1, 4) for name in names}), path := tmp_path / "t.csv")
    loaded = read_path(path, "csv", {})
    assert [column.labels for column in loaded.table.schema] == [("1", "2", "3")] * 4
    assert read_path(path, "csv", loaded.corrections[0].overrides[0].params).table.schema["Region"].type == "numeric"


def test_inferred_id_is_a_warning_with_an_override_but_a_named_id_is_not(tmp_path):
    flowtool.save(make_table(id=SEQUENCE, zip=draw_integers(10_000, 99_999), x=SEQUENCE), path := tmp_path / "t.csv")
    loaded = read_path(path, "csv", {})
    assert loaded.warnings == ['Column "zip" is an id and is left out of models, because it holds postcodes.']
    overridden = read_path(path, "csv", loaded.corrections[0].overrides[0].params)
    assert (overridden.table.schema["zip"].role, overridden.warnings) == ("feature", [])


def test_public_tables_keep_their_features(shared_directory):
    manifest = json.loads((shared_directory / "segments" / "manifest.json").read_bytes())
    for name, entry in manifest.items():
        path = shared_directory / "segments" / name
        schema = read_path(path, detect_format(path), {}).table.schema
        assert [column for column in entry["columns"] if schema[column].role != "feature"] == [], name
        assert path.stem != "bank-loans" or schema["ZIP Code"].role == "id"
