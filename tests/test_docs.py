"""Run the documentation's examples in a copy of the example directory, and check its links."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import flowtool
from flowtool import store, ui
from flowtool.cli.app import build_translated_command_group
from flowtool.cli.reference import read_reference_pages, regenerate_reference_page_texts
from flowtool.examples import copy_examples
from nodes import NODES
from tests.example_data import NEW_CUSTOMERS_PATH, generate_new_customers_csv
from tests.exchange import kf_builders
from tests.store.dask_cluster import DaskCluster

ROOT = Path(__file__).parents[1]
NODES_INDEX = ROOT / "docs" / "nodes.md"
NODES_DIRECTORY = ROOT / "docs" / "nodes"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)

parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read_page(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """A directory with the examples and a Weka flow. The window launcher is mocked, since tests/ui covers it."""
    copy_examples(tmp_path)
    load = kf_builders.make_loader(f"{kf_builders.FLOW_DIRECTORY}/data/customers.arff", {"dataSet": ["train"]})
    train = kf_builders.make_step("TrainingSetMaker", "train", {"trainingSet": ["SimpleKMeans"]})
    kf_builders.write_kf(
        tmp_path, load, train, kf_builders.make_clusterer("SimpleKMeans", "-N 5", name="SimpleKMeans")
    ).rename(tmp_path / "bank.kf")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ui, "launch_gui", lambda file: 0 if file is None or file.is_file() else 1)
    return tmp_path


def run_command(arguments, directory):
    if "--scheduler" in arguments:
        address_index = arguments.index("--scheduler") + 1
        with DaskCluster(directory, worker_count=1) as cluster:
            return build_translated_command_group()(
                [*arguments[:address_index], cluster.address, *arguments[address_index + 1 :]], standalone_mode=False
            )
    opens_window = not arguments or Path(arguments[0]).suffix
    return build_translated_command_group()(["open", *arguments] if opens_window else arguments, standalone_mode=False)


@parametrize_pages
def test_code_examples_run(page, working_directory, monkeypatch):
    namespace = {"__name__": "example"}
    for language, text in CODE_BLOCK_PATTERN.findall(read_page(page)):
        if language == "python":
            exec(text, namespace)
        elif language == "json":
            Path("shown.json").write_text(text, encoding="utf-8")
            assert len(flowtool.Flow.load("shown.json").run(overwrite=True)) == len(json.loads(text)["nodes"])
        else:
            for line in re.findall(r"^(?:flowtool|cd)(?: .*)?$", text, re.MULTILINE):
                program, *arguments = shlex.split(line, comments=True)
                if program == "cd":
                    monkeypatch.chdir(*arguments)
                else:
                    with store.configure():  # restores the settings that the command changes
                        assert not run_command(arguments, working_directory), line


def test_documented_formulas_evaluate_and_equations_hold(customers):
    section = read_page(NODES_DIRECTORY / "formulas.md")
    last_cells = re.findall(r"^\|.*\| (.*) \|$", section, re.MULTILINE)
    formulas = [*CODE_BLOCK_PATTERN.search(section)[2].splitlines(), *re.findall("`(.*?)`", " ".join(last_cells))]
    extra_columns = {"thu nhập": 1.0, "spend ($)": 2.0, "last_purchase": pd.Timestamp("2024-03-14 18:30")}
    table = flowtool.Table.from_pandas(customers.to_pandas().assign(**extra_columns))
    assert len(formulas) > 60
    for formula in formulas:
        values = flowtool.node("formula", expression=formula)(data=table).data.to_pandas()["result"]
        assert (values == 1).all() if " = " in formula else values.notna().any(), formula


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK_PATTERN.sub("", read_page(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def find_internal_links(page):
    """Return the (file, anchor) pair of each link in `page` that stays within the project."""
    matches = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", CODE_BLOCK_PATTERN.sub("", read_page(page)))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in matches]


@parametrize_pages
def test_internal_links_resolve(page):
    for file, anchor in find_internal_links(page):
        assert file.is_file()
        assert not anchor or anchor in find_anchors(file)


def test_every_page_and_image_is_linked():
    files = {path for path in (ROOT / "docs").rglob("*.*") if not path.name.startswith(".")}
    assert files <= {file for page in PAGES for file, _ in find_internal_links(page)}


def test_node_reference_is_up_to_date():
    pages = read_reference_pages(NODES_INDEX)
    assert set(pages) == set(NODES_DIRECTORY.glob("*.md"))
    node_types = {node_class.info.type for node_class in NODES}
    assert node_types <= set().union(*map(find_anchors, pages)), "Give the new node a heading, ## TYPE"
    assert node_types <= set(re.findall("`(.*?)`", read_page(NODES_INDEX))), "List the new node in docs/nodes.md"
    assert pages == regenerate_reference_page_texts(pages), "Run: python -m flowtool.cli.reference docs/nodes.md"


def test_reference_update_replaces_only_generated_text():
    path = Path("row-filters.md")
    stale = "## sort\n\n**Old.** Text\n\n| Parameter | x |\n| `gone` | y |\n\nWritten.\n\n| Mine |\n"
    updated = regenerate_reference_page_texts({path: stale})[path]
    assert updated == regenerate_reference_page_texts({path: "## sort\n"})[path] + "\nWritten.\n\n| Mine |\n"
    assert "| `then_by` |" in updated


def test_reference_links_shared_parameters_within_and_across_pages():
    pages = {Path("first.md"): "## kmeans\n\n## kmedoids\n", Path("second.md"): "## choose-k\n"}
    first, second = regenerate_reference_page_texts(pages).values()
    assert "[kmeans](#kmeans)" in first
    assert "[kmeans](first.md#kmeans)" in second


def test_new_customers_file_matches_generator():
    assert NEW_CUSTOMERS_PATH.read_bytes() == generate_new_customers_csv()
