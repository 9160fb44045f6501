"""Import of Weka KnowledgeFlow files."""

import json
import re
import shutil
from itertools import combinations

import numpy as np
import pytest

import flowtool
from flowtool import Flow, FlowtoolError
from flowtool.engine import Placeholder
from flowtool.examples import EXAMPLES_DIRECTORY
from flowtool.exchange import read_kf
from tests.exchange.kf_builders import (
    copy_with_unsupported_classifier,
    import_steps,
    make_clusterer,
    make_filter,
    make_loader,
    make_option_handler,
    make_saver,
    make_step,
    run_flow,
    write_kf,
)

CUSTOMERS = EXAMPLES_DIRECTORY / "data" / "customers.arff"
EXAMPLES = "bank-kmeans", "bank-csv", "iris-two-clusterers", "weather-with-classifier"


@pytest.fixture
def kf_directory(shared_directory, tmp_path):
    """A writable copy of Weka's example flows and their data."""
    for part in "kf", "data":
        (tmp_path / part).mkdir()
        for file in (shared_directory / "weka" / part).iterdir():
            shutil.copyfile(file, tmp_path / part / file.name)
    return tmp_path / "kf"


def count_cluster_sizes(table):
    return np.bincount(table.cells("cluster")).tolist()


def make_training_steps(*filters):
    names = [name for name, _ in filters] + ["train"]
    filter_steps = [
        make_filter(name, options, {"dataSet": [next_name]})
        for (name, options), next_name in zip(filters, names[1:], strict=True)
    ]
    return {"dataSet": names[:1]}, *filter_steps, make_step("TrainingSetMaker", "train", {"trainingSet": ["cluster"]})


@pytest.mark.parametrize("name", ["bank-kmeans", "bank-csv", "weather-with-classifier"])
def test_examples_match_weka_clusters(kf_directory, name):
    report = (kf_directory / f"{name}.expected.txt").read_text()
    results = run_flow(read_kf(kf_directory / f"{name}.kf")[0])
    model = results["SimpleKMeans"].model
    assert model.sse == pytest.approx(float(re.search(r"sum of squared errors: (\S+)", report)[1]), rel=1e-9)
    assert model.sizes == [int(size) for size in re.findall(r"\((\d+)\.0\)", report)][1:]
    assert "K-Means" in results["TextViewer"].text.content


def test_saver_output_matches_weka(kf_directory):
    flow, warnings = read_kf(kf_directory / "bank-kmeans.kf")
    flow.run()
    actual, expected = (
        (kf_directory / name).read_text().splitlines() for name in ("bank-clustered.arff", "bank-kmeans.expected.arff")
    )
    assert actual[-600:] == expected[-600:]
    assert [line for line in actual if "@attribute" in line] == [line for line in expected if "@attribute" in line]
    assert (warnings, flow.path) == ([], None)


def test_train_test_split_matches_weka(kf_directory):
    results = read_kf(kf_directory / "iris-two-clusterers.kf")[0].run()
    assert results["SimpleKMeans"].model.sse == pytest.approx(31.71995377503852, rel=1e-9)
    assert count_cluster_sizes(results["SimpleKMeans"].data) == [35, 36, 28]
    assert count_cluster_sizes(results["SimpleKMeans (test)"].data) == [15, 19, 17]
    assert results["EM"].model.figures["log_likelihood"] == pytest.approx(-1.96979, abs=1e-4)
    assert sorted(
        zip(count_cluster_sizes(results["EM"].data), count_cluster_sizes(results["EM (test)"].data), strict=True)
    ) == [
        (23, 14),
        (35, 15),
        (41, 22),
    ]


@pytest.mark.parametrize("name", EXAMPLES)
def test_layout_is_preserved_and_flow_round_trips(kf_directory, name):
    flow = read_kf(kf_directory / f"{name}.kf")[0]
    steps = json.loads((kf_directory / f"{name}.kf").read_text())["steps"]
    original_positions = {
        entry["properties"]["name"]: tuple(map(int, entry["coordinates"].split(","))) for entry in steps
    }
    assert set(original_positions) - set(flow.nodes) <= {"TrainingSetMaker", "CrossValidationFoldMaker", "Note"}
    for (first, (_, first_position)), (second, (_, second_position)) in combinations(flow.nodes.items(), 2):
        assert abs(first_position[0] - second_position[0]) >= 172 or abs(first_position[1] - second_position[1]) >= 54
        if first in original_positions and second in original_positions:
            assert (
                np.sign(np.subtract(first_position, second_position))
                == np.sign(np.subtract(original_positions[first], original_positions[second]))
            ).all()
    flow.save(kf_directory / "converted.json")
    assert Flow.load(kf_directory / "converted.json") == flow
    assert [note.text for note in flow.notes] == ['Six clusters,\nwith "children" as labels.'] * (name == "bank-csv")


def test_unsupported_steps_become_placeholders(kf_directory):
    flow, warnings = read_kf(copy_with_unsupported_classifier(kf_directory, kf_directory / "unsupported.kf"))
    placeholder_ids = [name for name, (node, _) in flow.nodes.items() if isinstance(node, Placeholder)]
    assert placeholder_ids == ["J48"] and flow["J48"].info.type == "Weka PART"
    assert flow["ClassifierPerformanceEvaluator"].info.type == "cross-validate"
    assert [warning.partition(":")[0] for warning in warnings] == placeholder_ids
    assert flow["J48"].params["classifier"]["options"] == "-C 0.25 -M 2"


@pytest.mark.parametrize(
    ("unsupported_step", "expected_text"),
    [
        (make_clusterer("SimpleKMeans", "-init 4"), "-init 4"),
        (make_clusterer("SimpleKMeans", '-A "weka.core.ChebyshevDistance"'), "ChebyshevDistance"),
        (make_clusterer("SimpleKMeans", "-N 0"), "Clusters"),
        (make_clusterer("EM", "-N 2 -Z"), "-Z"),
        (make_clusterer("XMeans", ""), "XMeans"),
        (make_filter("Discretize", "-O", {}, "cluster"), "-O"),
        (make_filter("Remove", "-R 99", {}, "cluster"), "99"),
        (
            make_step(
                "Filter", "cluster", filter=make_option_handler("weka.filters.supervised.attribute.NominalToBinary")
            ),
            "supervised",
        ),
        (make_saver("cluster", "-F :", "CSVSaver"), "-F :"),
    ],
)
def test_unsupported_option_is_reported_and_other_nodes_run(tmp_path, unsupported_step, expected_text):
    flow, warnings = import_steps(
        tmp_path,
        make_loader(CUSTOMERS, {"dataSet": ["train"]}),
        make_step("TrainingSetMaker", "train", {"trainingSet": ["cluster", "good"]}),
        unsupported_step | {"connections": {"text": ["viewer"]}},
        make_clusterer("SimpleKMeans", '-A "weka.core.EuclideanDistance -R 2-last"', {"text": ["viewer"]}, "good"),
        make_step("TextViewer", "viewer"),
    )
    results = run_flow(flow)
    assert expected_text in results["cluster"].error and expected_text in warnings[0]
    assert "K-Means" in results["viewer"].text.content


def test_unremoved_id_column_is_clustered_with_warning(shared_directory, tmp_path):
    case = json.loads((shared_directory / "weka/cases/kmeans-bank-k5-with-id.json").read_text())
    first, train = make_training_steps()
    flow, warnings = import_steps(
        tmp_path,
        make_loader(shared_directory / "weka/data/bank-data.arff", first),
        train,
        make_clusterer("SimpleKMeans", "-N 5"),
    )
    assert flow.run()["cluster"].model.sse == pytest.approx(case["expected"]["sse"], rel=1e-9)
    assert "id column" in warnings[0]


def test_missing_data_path_resolves_beside_flow_or_after_relocation(shared_directory, tmp_path):
    first, *others = make_training_steps(("Remove", "-V -R 2-last"), ("NumericToNominal", "-R 6"))
    path = write_kf(
        tmp_path, make_loader("C:\\Users\\Lan\\bank-data.csv", first), *others, make_clusterer("SimpleKMeans", "-N 6")
    )
    unresolved_flow, warnings = read_kf(path)
    assert "Locate it" in warnings[0] and "There is no file" in run_flow(unresolved_flow)["load"].error
    unresolved_flow.save(tmp_path / "converted.json")
    relocated_flow = Flow.load(tmp_path / "converted.json").with_params(
        "load", {"path": shared_directory / "weka/data/bank-data.csv"}
    )
    shutil.copyfile(shared_directory / "weka/data/bank-data.csv", tmp_path / "bank-data.csv")
    resolved_flow = read_kf(path)[0]
    assert (resolved_flow["Remove"].columns, resolved_flow["NumericToNominal"].columns) == (("id",), ("children",))
    for flow in relocated_flow, resolved_flow:
        assert flow.run()["cluster"].model.sse == pytest.approx(1604.7416693522332, rel=1e-9)


@pytest.mark.parametrize("file_exists", [True, False])
def test_filters_and_clusterers_skip_class_column(tmp_path, file_exists):
    data = tmp_path / "rows.csv"
    content = "x,y,grade\n1,10,3\n2,30,4\n3,20,5\n"
    file_exists and data.write_text(content)
    first, *others = make_training_steps(("Normalize", ""))
    assigner = make_step("ClassAssigner", "class", first, classColumn="/last")
    flow = import_steps(
        tmp_path, make_loader(data, {"dataSet": ["class"]}), assigner, *others, make_clusterer("SimpleKMeans", "")
    )[0]
    data.write_text(content)
    results = flow.run()
    assert results["Normalize"].data.to_pandas().to_dict("list") == {
        "x": [0, 0.5, 1],
        "y": [0, 1, 0.5],
        "grade": [3, 4, 5],
    }
    assert results["cluster"].model.columns == ["x", "y"]


def test_savers_write_preprocessed_values_with_training_scale(tmp_path):
    (tmp_path / "rows.csv").write_text("x,name\n0,a\n1,a\n128,a\n256,a\n")

    def connect_train_and_test(name):
        return {"trainingSet": [name], "testSet": [name]}

    flow, warnings = import_steps(
        tmp_path,
        make_loader("rows.csv", {"dataSet": ["split"]}),
        make_step(
            "TrainTestSplitMaker", "split", connect_train_and_test("Remove"), trainPercent="75.0", preserveOrder=True
        ),
        make_filter("Remove", "-R last", {"trainingSet": ["Normalize"], "testSet": ["Normalize", "plain"]}),
        make_filter("Normalize", "", {"trainingSet": ["cluster"], "testSet": ["cluster", "scaled"]}),
        make_clusterer("SimpleKMeans", "-N 2", {"batchClusterer": ["append"]}),
        make_step("PredictionAppender", "append", connect_train_and_test("out")),
        make_saver("out", directory="D:/Results"),
        make_saver("plain", by_relation=True),
        make_saver("scaled"),
    )
    results = run_flow(flow)
    train, test = (flowtool.load(tmp_path / name).to_pandas() for name in ("out.arff", "out-test.arff"))
    assert list(train) == list(test) == ["x", "assigned_cluster: SimpleKMeans"]
    assert (train["x"].tolist(), test["x"].tolist()) == ([0, 0.007813, 1], [2])
    assert test.iloc[0, 1] == train.iloc[2, 1] and set(train.iloc[:, 1]) == {"0", "1"}
    assert flowtool.load(tmp_path / "plain_rows-Remove-Rlast.arff").to_pandas().to_dict("list") == {"x": [256]}
    assert flowtool.load(tmp_path / "scaled.arff").to_pandas().to_dict("list") == {"x": [2]}
    assert not any(result.error for result in results.values())
    assert any("saves beside the flow" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("probabilities", "added_columns"), [(False, ["assigned_cluster: EM"]), (True, ["prob_cluster0", "prob_cluster1"])]
)
def test_em_appends_cluster_or_probabilities(tmp_path, probabilities, added_columns):
    first, *others = make_training_steps(("Remove", "-V -R 2"))
    appender = make_step("PredictionAppender", "append", appendProbabilities=probabilities)
    em = make_clusterer("EM", "-N 2 -I 5", {"batchClusterer": ["append"]})
    flow = import_steps(tmp_path, make_loader(CUSTOMERS, first), *others, em, appender)[0]
    assert flow.run()["append"].data.schema.names[1:] == added_columns


@pytest.mark.parametrize(
    ("probabilities", "first_added"), [(False, "assigned_cluster: EM"), (True, "probability_cluster0")]
)
def test_em_selects_k_by_cross_validation(tmp_path, probabilities, first_added):
    first, *others = make_training_steps(("Remove", "-V -R 2"))
    appender = make_step("PredictionAppender", "append", appendProbabilities=probabilities)
    em = make_clusterer("EM", "-I 5 -N -1 -X 10 -max 2 -ll-cv 1.0E-6", {"batchClusterer": ["append"]})
    flow, warnings = import_steps(tmp_path, make_loader(CUSTOMERS, first), *others, em, appender)
    assert (flow["cluster"].k, flow["cluster"].k_max) == ("auto", 2)
    assert flow["cluster"].k_selection == "cross-validation"
    assert "keep their names" in warnings[0]
    assert run_flow(flow)["append"].data.schema.names[1] == first_added


def test_coincident_steps_and_notes_do_not_overlap(tmp_path):
    viewers = [make_step("TextViewer", f"<b>{number}</b>.x", at="5,5") for number in range(3)]
    flow = import_steps(
        tmp_path, *viewers, make_step("Note", "Note", at="0,0", noteText="<html>a &amp; b<br>c</html>")
    )[0]
    assert flow.notes[0].text == "a & b\nc"
    assert min(np.diff(sorted(item.position[1] for item in [*flow.nodes.values(), *flow.notes]))) >= 54
    assert flow.get_title("<b>0</b>.x") == "<b>0</b>.x"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"steps": [\n,', "line 2"),
        ("[]", "not a flow of Weka"),
        ("[" * 100_000, "nested too deeply"),
        (" " * 5_000_001, "too large"),
        ([{"class": "x"}], r"steps\[0\].properties: it is missing"),
        ([make_step("Loader", "")], "no name"),
        ([make_step("Note", "a", noteText="\ud800")], "not valid Unicode"),
        ([make_step("Loader", "a")] * 2, 'two steps are named "a"'),
        ([make_step("Loader", "a") | {"connections": {"dataSet": 3}}], "connections.dataSet"),
        ([make_step("Filter", "a", {"dataSet": ["b"]}), make_step("Filter", "b", {"dataSet": ["a"]})], "cycle"),
        ([make_step("TextViewer", str(number)) for number in range(1001)], "too many"),
    ],
    ids=range(11),
)
def test_invalid_file_raises_error(tmp_path, content, message):
    path = tmp_path / "bad.kf"
    path.write_text(content if isinstance(content, str) else json.dumps({"steps": content}))
    with pytest.raises(FlowtoolError, match=message):
        read_kf(path)


def test_steps_without_settings_or_inputs_are_imported(tmp_path):
    step_classes = [
        "Loader",
        "Filter",
        "ClassAssigner",
        "TrainTestSplitMaker",
        "Clusterer",
        "PredictionAppender",
        "Saver",
        "DataVisualizer",
    ]
    flow, warnings = import_steps(
        tmp_path,
        *(make_step(step_class, step_class, {"dataSet": ["gone"]}, filter=3, saver=[]) for step_class in step_classes),
    )
    assert list(flow.nodes) == step_classes
    assert sum("not in the file" in warning for warning in warnings) == len(step_classes)
    assert all(result.error and not result.traceback for result in run_flow(flow).values())


def test_bin_labels_match_weka(shared_directory, tmp_path):
    source = make_loader(shared_directory / "weka/data/weather.numeric.arff", {"dataSet": ["Discretize"]})
    flow = import_steps(tmp_path, source, make_filter("Discretize", "-B 3 -M -1.0 -R 3 -precision 2", {}))[0]
    labels = flow.run()["Discretize"].data.schema["humidity"].labels
    assert labels == ("'(-inf-75.33]'", "'(75.33-85.67]'", "'(85.67-inf)'")


def test_class_assigner_without_column_assigns_no_class(tmp_path):
    assigner = make_step("ClassAssigner", "class", {"dataSet": ["cluster"]}, classColumn="")
    warnings = import_steps(
        tmp_path, make_loader(CUSTOMERS, {"dataSet": ["class"]}), assigner, make_clusterer("SimpleKMeans", "")
    )[1]
    assert not any("class is left out" in warning for warning in warnings)
