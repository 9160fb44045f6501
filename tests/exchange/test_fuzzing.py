"""Any mutated Weka flow or option string is either accepted or rejected with FlowtoolError."""

import json
from contextlib import suppress
from random import Random

import pytest

from flowtool import node
from flowtool.engine import Flow
from flowtool.errors import FlowtoolError
from flowtool.exchange import WEKA_CLUSTERERS, read_kf, write_script
from tests.exchange.kf_builders import make_clusterer, make_filter, make_loader, make_saver, make_step
from tests.mutation import mutate_json, mutate_tokens

FLAGS = "-N -S -I -A -R -V -D -M -L -B -F -H -T -C -K -E -init -max -ll-iter -decimal -precision -format --"
NUMBERS = "0 1 -1 3 1e400 nan 99999999999999999999 9223372036854775807 1.5 first last 2-1 1-last 0-1 , ² \u0661"
TEXTS = [
    '"',
    "\\",
    '""',
    "\0",
    "\ud800",
    "{x}",
    "AVERAGE",
    '"weka.core.ManhattanDistance -R 2 -V"',
    "weka.clusterers.EM",
]
OPTION_TOKENS = [*FLAGS.split(), *NUMBERS.split(), *TEXTS]
NAMES = ["load", "class", "remove", "split", "bins", "cluster", "append", "score", "view", "plot", "save"]
STEP_CLASSES = [
    "Loader",
    "Filter",
    "Saver",
    "Note",
    "Clusterer",
    "TestSetMaker",
    "ClassAssigner",
    "PredictionAppender",
    "X",
]
CONNECTIONS = ["dataSet", "trainingSet", "testSet", "batchClusterer", "text", "instance", "", "\ud800", "1 é"]
VALUES = [None, True, -1, 1e308, 10**30, "", " ", [], {}, [[]], "x" * 5000, "~x/y", "${x}", "/", "a\nb", *TEXTS]
STEPS = [
    make_loader("rows.csv", {"dataSet": ["class"]}, "-N 3"),
    make_step("ClassAssigner", "class", {"dataSet": ["remove"]}, "10,10", classColumn="last"),
    make_filter("Remove", "-R 1", {"dataSet": ["split"]}, "remove"),
    make_step(
        "TrainTestSplitMaker", "split", {"trainingSet": ["bins"], "testSet": ["bins"]}, seed="1", trainPercent="66"
    ),
    make_filter("Discretize", "-B 3 -R 1", {"trainingSet": ["cluster"], "testSet": ["cluster"]}, "bins"),
    make_clusterer("EM", "-N 2", {"batchClusterer": ["append", "score"], "text": ["view"]}),
    make_step("PredictionAppender", "append", {"trainingSet": ["plot", "save"], "testSet": ["save"]}),
    make_step("ClustererPerformanceEvaluator", "score", {"text": ["view"]}),
    make_step("TextViewer", "view"),
    make_step("DataVisualizer", "plot"),
    make_saver("save", by_relation=True),
    make_step("Note", "note", at="5,5", noteText="<html>a"),
]


SUPERVISED_CONNECTIONS = [
    *CONNECTIONS,
    "batchClassifier",
    "incrementalClassifier",
    "graph",
    "info",
    "image",
    "thresholdData",
]
SUPERVISED_STEPS = [
    make_loader("rows.csv", {"dataSet": ["route", "join"]}),
    make_step("DataGrid", "grid", {"dataSet": ["join"]}, data="@relation r\n@attribute id numeric\n@data\n1"),
    make_step("Join", "join", keySpec="id@@KS@@id"),
    make_step("SetVariables", "set", varsInternalRep="n@v@v3@@vv@@"),
    make_step("FlowByExpression", "route", {"dataSet": ["sort"]}, expressionString="&& (&& [a@EC@ < @EC@5])"),
    make_step("Sorter", "sort", {"dataSet": ["add"]}, sortDetails="a@@SR@@Y"),
    make_filter("AddExpression", "-E a2*2", {"dataSet": ["pick"]}, "add"),
    make_step("ClassAssigner", "pick", {"dataSet": ["folds", "bounds"]}, classColumn="c"),
    make_step("CrossValidationFoldMaker", "folds", {"trainingSet": ["group"], "testSet": ["group"]}, numFolds="${n}"),
    make_filter("AddCluster", "-I 1", {"trainingSet": ["learn"], "testSet": ["learn"]}, "group"),
    make_step(
        "Classifier",
        "learn",
        {"batchClassifier": ["score", "append", "model"], "graph": ["tree"], "info": ["bounds"], "text": ["text"]},
        classifier={"class": "FilteredClassifier", "options": "-W J48 -- -M 2"},
    ),
    make_step("ClassifierPerformanceEvaluator", "score", {"thresholdData": ["plot"], "visualizableError": ["plot"]}),
    make_step("ModelPerformanceChart", "plot", {"image": ["image"]}),
    make_step("BoundaryPlotter", "bounds", {"image": ["image"]}),
    make_step("PredictionAppender", "append"),
    make_step("GraphViewer", "tree"),
    make_step("ImageSaver", "image", file="a.gif"),
    make_step("TextSaver", "text", file="a"),
    make_step("SerializedModelSaver", "model", filenamePrefix="m"),
]


def make_mutated_flow(rng):
    def choose_replacement(key, old):
        if rng.random() < 0.4:
            return rng.choice(VALUES)
        if key == "options":
            return " ".join(mutate_tokens(rng, str(old).split(), OPTION_TOKENS))
        if key == "connections":
            return {connection_type: rng.sample(NAMES, 2) for connection_type in rng.sample(CONNECTIONS, 2)}
        return f"weka.knowledgeflow.steps.{rng.choice(STEP_CLASSES)}" if key == "class" else rng.choice(NAMES + VALUES)

    return mutate_json(rng, {"flow_name": "test", "steps": STEPS}, choose_replacement)


def make_mutated_supervised_flow(rng):
    def choose_replacement(key, old):
        if key == "options":
            return " ".join(mutate_tokens(rng, str(old).split(), OPTION_TOKENS))
        if key == "connections":
            return {rng.choice(SUPERVISED_CONNECTIONS): [rng.choice(SUPERVISED_STEPS)["properties"]["name"]]}
        return rng.choice(SUPERVISED_STEPS)["class"] if key == "class" else rng.choice(VALUES)

    return mutate_json(rng, {"steps": SUPERVISED_STEPS}, choose_replacement)


def check_conversion(directory, content):
    (directory / "rows.csv").write_text("id,a,b,c\n" + "".join(f"{i},{i % 7},{i % 3},c{i % 2}\n" for i in range(20)))
    (directory / "flow.kf").write_text(json.dumps(content))
    try:
        flow, warnings = read_kf(directory / "flow.kf")
    except FlowtoolError as error:
        assert "flow.kf" in str(error)
        return
    "".join(warnings).encode()
    flow.save(directory / "flow.json")
    assert Flow.load(directory / "flow.json").nodes.keys() == flow.nodes.keys()
    write_script(flow, directory / "job.py")
    compile((directory / "job.py").read_bytes(), "job.py", "exec")


def check_mutated_options(rng):
    options = " ".join(mutate_tokens(rng, ["-N", "3", "-S", "10"], OPTION_TOKENS))
    with suppress(FlowtoolError):
        assert node(rng.choice(list(WEKA_CLUSTERERS)), weka_options=options).get_caption()


@pytest.mark.parametrize("seed", range(25))
def test_mutated_flow_is_rejected_or_saves_and_exports(tmp_path, seed):
    check_conversion(tmp_path, make_mutated_flow(Random(seed)))


def test_mutated_options_are_rejected_or_create_node():
    for seed in range(1000):
        check_mutated_options(Random(seed))


def test_mutated_supervised_flow_converts_or_is_rejected(tmp_path):
    for seed in range(15):
        check_conversion(tmp_path, make_mutated_supervised_flow(Random(seed)))
