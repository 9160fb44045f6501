import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import flowtool
from flowtool import Flow, FlowtoolError, FlowtoolWarning, charts, node
from flowtool.engine import Cancelled, Link
from flowtool.report.text import format_table_preview, format_table_summary
from tests.model.profile.helpers import SPECIAL_NAMES, run_kmeans
from tests.tables import make_table
lazy from flowtool.datasets import generate_bank_customers


class ParsedHtml(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.tags, self.texts = path.read_text(encoding="utf-8"), [], []
        self.feed(self.source)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_single_link_gives_complete_self_contained_report(example_path, tmp_path):
    flow = Flow.load(example_path)
    (clusterer,) = (node_id for node_id in flow.nodes if flow[node_id].info.type == "kmeans")
    flow = flow.without(set(flow.nodes) - flow.find_reachable(clusterer, upstream=True)).with_title(
        clusterer, SPECIAL_NAMES[0]
    )
    flow = flow.with_node("out", node("save-report", path=tmp_path / "out.html"))
    results = flow.with_link(Link(clusterer, "data", "out", "data")).run()
    page, table = ParsedHtml(tmp_path / "out.html"), results[clusterer].data
    for segment in node("segment-profile")(data=table).chart.profile.segments:
        assert {segment.name, segment.sentence, str(segment.rules[0])} <= set(page.texts)
        assert segment.representative.id not in page.text
    assert f"{node('evaluate')(data=table).scores.silhouette:.2f}" in page.texts
    assert {"How the segments differ", "customers.arff", "Random seed", SPECIAL_NAMES[0]} <= set(page.texts)
    tags = {tag for tag, _ in page.tags}
    assert {"svg", "img"} <= tags and not {"script", "link", "a", "iframe"} & tags
    urls = [
        value for _, attributes in page.tags for name, value in attributes.items() if name in ("src", "srcset", "href")
    ]
    assert all(url.startswith("data:image/png;base64,") for url in urls)
    assert not re.search(r"https?:|url\(|@import", page.source)
    assert tmp_path.name not in page.source


def test_report_escapes_special_names(special_name_table, tmp_path):
    node("save-report", path=tmp_path / "out.html", title=SPECIAL_NAMES[0], ids=True)(data=special_name_table)
    page = ParsedHtml(tmp_path / "out.html")
    assert {*SPECIAL_NAMES, f"{SPECIAL_NAMES[1]}: {SPECIAL_NAMES[1]}"} <= set(page.texts)
    assert SPECIAL_NAMES[0] not in page.source and "Typical: row" in page.text


def test_chart_renders_special_names_literally(special_name_table):
    chart = node("segment-profile")(data=special_name_table).chart
    chart_figure = charts.ChartFigure(900, chart.get_min_height(900), 1, charts.DARK_STYLE)
    chart.draw(chart_figure)
    chart_figure.mpl_figure.draw_without_rendering()
    assert set(SPECIAL_NAMES) <= {text.get_text().replace(r"\$", "$") for text in chart_figure.mpl_figure.texts}
    assert all(text in chart.text() for text in SPECIAL_NAMES)


def test_linked_charts_and_scores_replace_defaults(tmp_path):
    raw = generate_bank_customers(200, with_group=True)
    result = run_kmeans(raw, 3)
    scores, scatter = node("evaluate")(data=result.data).scores, node("scatter-plot")(data=result.data).chart
    node("save-report", path=tmp_path / "out.html")(data=raw, model=result.model, chart=scatter, scores=scores)
    page = ParsedHtml(tmp_path / "out.html")
    assert [tag for tag, _ in page.tags].count("img") == page.texts.count("Davies-Bouldin") == 1
    assert {"cluster2", "Adjusted Rand index", f"{scores.adjusted_rand:.2f}"} <= set(page.texts)


def test_missing_data_warns_and_wrong_extension_raises_error(customers, tmp_path):
    model = run_kmeans(customers, 2).model
    with pytest.warns(FlowtoolWarning, match="Wire the clusterer's data"):
        node("save-report", path=tmp_path / "out.html")(model=model)
    assert "Final cluster centroids" in ParsedHtml(tmp_path / "out.html").text
    with pytest.raises(FlowtoolError, match=r"must end in \.html"):
        node("save-report", path=tmp_path / "out.docx")(model=model)


@pytest.mark.parametrize("columns", [{}, {"x": [np.nan] * 4}, {"x": [1, np.inf, 5, 2]}])
def test_degenerate_table_gives_partial_report(columns, tmp_path):
    table = make_table(**columns, day=pd.date_range("2020-01-01", periods=4), cluster=pd.Categorical(list("aabb")))
    table = node("edit-columns", roles={"day": "ignored"})(data=table).data
    with pytest.warns(FlowtoolWarning, match="The report lacks"):
        node("save-report", path=tmp_path / "out.html", ids=True)(data=table)
    assert {"a", "b", "2020-01-01 to 2020-01-04"} <= set(ParsedHtml(tmp_path / "out.html").texts)


def test_chart_rendering_can_be_cancelled(special_name_table):
    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        charts.render_chart_to_pixels(
            node("segment-profile")(data=special_name_table).chart, 900, 600, progress_callback=cancel
        )


def test_out_of_core_summary_matches_in_memory(tmp_path):
    path = tmp_path / "large.csv"
    flowtool.save(generate_bank_customers(6_000, missing_fraction=0.02), path)
    expected = node("text-viewer")(data=flowtool.load(path)).text
    with flowtool.store.configure(memory="200kB"):
        table = flowtool.load(path)
        assert table.too_large
        assert node("text-viewer")(data=table).text == expected


def test_text_reports_limit_width_and_omit_infinite_mean():
    assert "-inf to inf\n" in format_table_summary(make_table(x=[np.inf, -np.inf, 1, 2], y=range(4)))
    wide = make_table(**{"n" * 300: range(4)}, **{f"x{j}": range(4) for j in range(400)})
    assert format_table_preview(wide).endswith("… and 301 more columns")
    for text in format_table_preview(wide), node("farthest-first")(data=wide).model.format_report():
        assert max(map(len, text.splitlines())) < 600
