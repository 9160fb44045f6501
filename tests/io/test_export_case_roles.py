"""The export cases of identifiers, personal data, keys and the default distance, in memory and in blocks."""

import json
import shutil
from pathlib import Path

import pytest

import flowtool
from flowtool import Flow, FlowtoolError, node
from flowtool.store import configure
from tests.tables import to_rows

CASES = Path(__file__).parent / "export_cases"
pytestmark = pytest.mark.filterwarnings("ignore::flowtool.FlowtoolWarning")


@pytest.fixture(params=["1GB", "1kB"], ids=["memory", "blocks"])
def load_case(request):
    """A function that loads a case's table. A workbook is always read into memory."""

    def load_table(case):
        (path,) = (CASES / case).glob("data.*")
        if request.param == "1GB" or path.suffix != ".csv":
            return flowtool.load(path)
        with configure(memory=request.param):
            table = flowtool.load(path)
        assert table.is_out_of_core
        return table

    return load_table


@pytest.mark.parametrize(
    ("case", "expected_columns"),
    [
        ("unnamed_index", ["age", "spend"]),
        ("unnamed_0_index", ["age", "spend"]),
        ("consecutive_customer_numbers", ["income", "spend"]),
    ],
)
def test_row_counter_is_an_id(load_case, case, expected_columns):
    table = load_case(case)
    assert table.schema[0].role == "id"
    assert node("kmeans", k=4)(data=table).model.columns == expected_columns


def test_apply_does_not_require_the_row_counter(load_case):
    model = node("kmeans", k=4)(data=load_case("unnamed_index")).model
    assert len(model.apply(flowtool.load(CASES / "unnamed_index" / "new.csv"))) == 5


@pytest.mark.parametrize("case", ["account_number", "postcode", "phone_digits", "zero_one_flags"])
def test_planted_clusters_are_found(load_case, case):
    model = node("kmeans", k=4)(data=load_case(case)).model
    assert model.sizes == [30] * 4
    assert case == "zero_one_flags" or model.columns == ["age", "spend"]


@pytest.mark.parametrize("case", ["one_row_clusters", "lopsided_clusters"])
def test_no_cluster_is_tiny(load_case, case):
    table = load_case(case)
    assert min(node("kmeans", k=4)(data=table).model.sizes) >= 0.05 * len(table)


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("shop_export_names", ["First Name", "Last Name", "Email", "Default Address Zip", "Default Address Phone"]),
        ("kiotviet_names", ["Tên khách hàng", "Điện thoại"]),
        ("repeated_names", ["name"]),
        ("partial_emails", ["name", "email"]),
    ],
)
def test_personal_data_is_in_neither_model_nor_report(load_case, case, names, tmp_path, monkeypatch):
    monkeypatch.setattr("flowtool.report.assembly.draw_scatter_plots", lambda *_: [])
    result = node("kmeans", k=4)(data=load_case(case))
    assert not set(names) & set(result.model.columns)
    result.model.save(tmp_path / "model.json")
    node("save-report", path=tmp_path / "report.html")(data=result.data)
    model_text = json.dumps(json.loads((tmp_path / "model.json").read_bytes()), ensure_ascii=False)
    text = model_text + (tmp_path / "report.html").read_text("utf-8")
    values = {label.lstrip("'") for name in names for label in result.data.schema[name].labels} - {"none"}
    assert len(values) > 50
    assert [value for value in values if value in text] == []


@pytest.mark.parametrize("block_count", [1, 3])
def test_group_by_ignores_case_of_email_addresses(block_count):
    table = flowtool.load(CASES / "group_by_case" / "data.csv").split_into_blocks(block_count)
    assert len(Flow.load(CASES / "group_by_case" / "flow.json")["g"](data=table).data) == 20


@pytest.mark.parametrize("block_count", [1, 3])
@pytest.mark.parametrize(("case", "key_index"), [("join_case", 0), ("join_id_to_id", 1)])
def test_default_join_gives_each_right_row_its_customer(case, key_index, block_count):
    left, right = (flowtool.load(CASES / case / f"{side}.csv") for side in ("left", "right"))
    join = Flow.load(CASES / case / "flow.json")["j"]
    joined = join(left=left.split_into_blocks(block_count), right=right.split_into_blocks(block_count)).data
    actual = sorted((str(row[0]), row[-1]) for row in to_rows(joined) if row[-1] is not None)
    assert actual == sorted((str(row[key_index]).lower(), row[-1]) for row in to_rows(right))


def test_saver_does_not_overwrite_its_flow(tmp_path):
    path = shutil.copytree(CASES / "saver_names_its_flow", tmp_path / "case") / "segments.json"
    content = path.read_bytes()
    with pytest.raises(FlowtoolError, match=r"segments\.json"):
        Flow.load(path).run()
    assert path.read_bytes() == content
