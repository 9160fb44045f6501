import re

import numpy as np
import pytest
from matplotlib import font_manager

import flowtool
from flowtool import language, node
from flowtool.charts.rendering.figure import FONT
from flowtool.data import CLUSTER_COLUMN, ColumnType, Role, format_at_reference_precision
from flowtool.engine import get_node_types
from flowtool.engine.node_search import search_nodes
from flowtool.language import tr
from flowtool.model.profile import Profile
from tests.catalog import read_catalog
from tests.model.profile.test_report import ParsedHtml
from tests.tables import make_table


@pytest.fixture(autouse=True)
def vietnamese_language():
    language.use("vi")
    yield
    language.use("en")


@pytest.fixture(scope="module")
def family_clustering():
    older, spread = np.arange(200) % 2, np.arange(200) % 7
    columns = {"Tuổi": 22.0 + 30 * older + spread, "số con": 2.0 * older + spread % 2}
    return node("kmeans", k=2)(data=make_table(**columns, đã_kết_hôn=np.where(older, "Có", "Không").tolist()))


def test_descriptions_use_vietnamese_column_phrases(family_clustering):
    assert {segment.sentence for segment in Profile.of(family_clustering.data).segments} == {
        "Trẻ hơn, ít con hơn, chưa kết hôn",
        "Lớn tuổi hơn, nhiều con hơn, đã kết hôn",
    }


def test_suggested_names_are_vietnamese(family_clustering):
    names = Profile.of(family_clustering.data).suggested_names.values()
    assert set(names) == {"Trẻ hơn, ít con hơn", "Lớn tuổi hơn, đã kết hôn"}


def test_reports_contain_no_untranslated_text(family_clustering, tmp_path):
    node("save-report", path=tmp_path / "out.html")(data=family_clustering.data)
    page = ParsedHtml(tmp_path / "out.html")
    assert ("html", {"lang": "vi"}) in page.tags
    assert {"Các phân khúc", "Độ phủ", "đặc trưng"} <= set(page.texts)
    texts = set(page.texts) - {CLUSTER_COLUMN, family_clustering.data.name}
    assert not {message.id for message in read_catalog("vi") if message.id not in ("", message.string)} & texts
    assert "Số vòng lặp: " in family_clustering.model.format_report()


def test_types_and_roles_are_translated():
    assert all(tr(word) != word for word in (*ColumnType, *Role))


@pytest.mark.parametrize("font_style", [{}, {"weight": "bold"}, {"style": "italic"}])
def test_chart_font_has_all_vietnamese_glyphs(font_style):
    font = font_manager.get_font(
        font_manager.findfont(font_manager.FontProperties(family=FONT.get_family(), **font_style))
    )
    letters = [*range(0x1EA0, 0x1EFA), *map(ord, "ĂăĐđĨĩŨũƠơƯư")]
    assert all(map(font.get_char_index, letters))


def test_english_column_names_are_quoted_and_get_no_idiom():
    older, spread = np.arange(200) % 2, np.arange(200) % 7
    table = make_table(children=2.0 * older + spread % 2, car=np.where(older, "YES", "NO").tolist())
    profile = Profile.of(node("kmeans", k=2)(data=table).data)
    assert {segment.sentence for segment in profile.segments} == {
        "“children” cao, “car” là YES",
        "“children” thấp, “car” là NO",
    }
    assert all("car = " in name.lower() for name in profile.suggested_names.values())


def test_displayed_numbers_follow_the_language():
    assert tr("Vote: {weight:.2f}", weight=np.float64(1.5)) == "Trọng số phiếu: 1,50"
    assert tr("Saved {file}.", file="1,200.5") == "Đã lưu 1,200.5."
    assert format_at_reference_precision(12345.678, 10) == "12.345,7"
    with language.use_invariant_numbers():
        assert format_at_reference_precision(12345.678, 10) == "12,345.7"


def test_saved_data_and_weka_text_keep_the_decimal_point(tmp_path):
    table = make_table(x=1000.25 + np.arange(1500))

    def save_outputs(code):
        language.use(code)
        clustering = node("kmeans", k=2, method="classic")(data=table)
        flowtool.save(node("discretize")(data=clustering.data).data, tmp_path / "rows.csv")
        return (tmp_path / "rows.csv").read_text(), re.findall(r"\d[\d.,]*\d", clustering.model.format_report())

    assert save_outputs("vi") == save_outputs("en")


@pytest.mark.parametrize("code", ["en", "vi"])
@pytest.mark.parametrize(
    ("queries", "node_types"),
    [
        (["gom cụm", "gom cum", "phân cụm"], {"kmeans", "dbscan", "em"}),
        (["phân lớp", "phan lop"], {"decision-tree", "naive-bayes"}),
        (["luật kết hợp", "luat ket hop"], {"association-rules"}),
        (["cay quyet dinh"], {"decision-tree"}),
    ],
)
def test_course_terms_find_their_nodes(code, queries, node_types):
    language.use(code)
    for query in queries:
        infos = [match.node_class.info for match in search_nodes(query, get_node_types().values())]
        assert node_types <= {info.type for info in infos}
        assert infos[0].category == get_node_types()[min(node_types)].info.category
