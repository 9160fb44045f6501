"""Files saved by a released flowtool must always load without loss and give the same results.

Never edit a version's directory. For a new version, or new node types, add a directory beside it.
"""

import json
import shutil
from pathlib import Path

import pytest

import flowtool
from flowtool import Flow
from flowtool.engine import get_node_types
from flowtool.engine.flow_schema import FLOW_FORMAT
from flowtool.model import prepare_model_input
from flowtool.model.clustering.predictors import PREDICTOR_CLASSES
from flowtool.model.serialization.model_file import MODEL_FORMAT
from flowtool.model.supervised.predictors import PREDICTOR_CLASSES as SUPERVISED_PREDICTOR_CLASSES
from tests.stored.answers import format_predictions, summarize_results

FLOW_PATHS = sorted(Path(__file__).parent.glob("*/every-node.json"))
MODEL_PATHS = sorted(Path(__file__).parent.glob("*/models/*.json"))


def read_json(path):
    return json.loads(path.read_bytes())


def iter_node_types(document):
    for node in document["nodes"]:
        yield node["type"]
        yield from iter_node_types(node["params"].get("flow") or {"nodes": []})


def drop_new_keys(value, stored):
    """Return `value` without the keys, at any depth, that a later version has added to `stored`."""
    if isinstance(value, dict) and isinstance(stored, dict):
        return {key: drop_new_keys(value[key], stored[key]) for key in stored if key in value}
    if isinstance(value, list) and isinstance(stored, list):
        return list(map(drop_new_keys, value, stored, strict=True))
    return value


def test_stored_files_cover_every_node_and_predictor_type():
    assert {name for path in FLOW_PATHS for name in iter_node_types(read_json(path))} == get_node_types().keys()
    documents = list(map(read_json, MODEL_PATHS))
    assert {document["rule"]["kind"] for document in documents if "rule" in document} == PREDICTOR_CLASSES.keys()
    supervised_kinds = {document["predictor"]["kind"] for document in documents if "predictor" in document}
    assert supervised_kinds == SUPERVISED_PREDICTOR_CLASSES.keys()


@pytest.mark.filterwarnings("ignore::flowtool.FlowtoolWarning")
@pytest.mark.parametrize("path", FLOW_PATHS, ids=lambda path: path.parent.name)
@pytest.mark.usefixtures("full_search")
def test_stored_flow_round_trips_and_reproduces_results(path, tmp_path):
    directory = shutil.copytree(path.parent, tmp_path / "copy")
    flow = Flow.load(directory / path.name)
    flow.save(directory / "again.json")
    old, new = read_json(path), read_json(directory / "again.json")
    assert (new["links"], new["notes"]) == (old["links"], old["notes"])
    for before, after in zip(FLOW_FORMAT.upgrade(old)["nodes"], new["nodes"], strict=True):
        assert after | {"params": {name: after["params"][name] for name in before["params"]}} == before
    actual = summarize_results(flow.run())
    for key, value in read_json(directory / "answers.json")["flow"].items():
        assert actual[key] == (pytest.approx(value, rel=1e-6) if isinstance(value, float) else value), key


@pytest.mark.parametrize("path", MODEL_PATHS, ids=lambda path: f"{path.parents[1].name}/{path.stem}")
def test_stored_model_reproduces_labels(path):
    model, directory = flowtool.load_model(path), path.parents[1]
    rows = flowtool.load(directory / "data" / f"{model.relation}.arff")
    assert format_predictions(model.predict(rows).table) == read_json(directory / "answers.json")["models"][path.stem]


@pytest.mark.parametrize("path", MODEL_PATHS, ids=lambda path: f"{path.parents[1].name}/{path.stem}")
def test_stored_model_is_saved_again_with_the_same_content(path, tmp_path):
    flowtool.load_model(path).save(tmp_path / "again.json", include_rows=True)
    if read_json(path)["version"] == MODEL_FORMAT.version:
        assert (tmp_path / "again.json").read_text("utf-8") == path.read_text("utf-8")
    else:
        expected = MODEL_FORMAT.upgrade(read_json(path))
        assert drop_new_keys(read_json(tmp_path / "again.json"), expected) == expected


@pytest.mark.filterwarnings("ignore::flowtool.FlowtoolWarning")
@pytest.mark.parametrize("name", ["kmedoids", "fuzzy-cmeans", "em", "farthest-first"])
def test_recipe_of_version_1_model_refits_its_clusters(name):
    directory = Path(__file__).parent / "version-1"
    model = flowtool.load_model(directory / "models" / f"{name}.json")
    rows = flowtool.load(directory / "data" / f"{model.relation}.arff")
    node_type, params = model.estimator_spec
    refitted = flowtool.node(node_type, **params)(data=prepare_model_input(model, rows)[0]).model
    assert (refitted.counts, refitted.sse) == (model.counts, pytest.approx(model.sse))
