"""Weka's supervised, row and output steps. The expected figures were recorded from Weka 3.9.7."""

import json

import pytest

import flowtool
from flowtool.engine import Flow, Placeholder
from flowtool.exchange import read_kf
from tests.exchange.kf_builders import (
    import_steps,
    make_loader,
    make_option_handler,
    make_saver,
    make_step,
    run_flow,
)

RANKER = '-E weka.attributeSelection.InfoGainAttributeEval -S "weka.attributeSelection.Ranker -N 6"'
FILTERS = {
    "resample": ("supervised.instance.Resample", "-B 1 -S 2 -Z 80"),
    "discretize": ("supervised.attribute.Discretize", ""),
    "select": ("supervised.attribute.AttributeSelection", RANKER),
    "cluster": ("unsupervised.attribute.AddCluster", '-W "weka.clusterers.SimpleKMeans -N 4" -I 1,2'),
    "randomize": ("unsupervised.instance.Randomize", "-S 5"),
    "percentage": ("unsupervised.instance.RemovePercentage", "-P 33"),
    "expression": ("unsupervised.attribute.AddExpression", "-E ifelse(a2>20,a5/a2,rint(a13/2)) -N r"),
}


def make_any_filter(class_name, options, to=None):
    return make_step("Filter", "filter", to, filter=make_option_handler(f"weka.filters.{class_name}", options))


def make_classifier(class_name, options, to):
    classifier = make_option_handler(f"weka.classifiers.{class_name}", options)
    return make_step("Classifier", "learn", to, classifier=classifier)


def make_grid(name, text, to):
    return make_step("DataGrid", name, to, data=f"@relation r\n{text}")


def connect_train_and_test(name):
    return {"trainingSet": [name], "testSet": [name]}


@pytest.fixture
def evaluate_steps(shared_directory, tmp_path):
    def evaluate(data_name, first_name, *steps):
        """Return the number of correct predictions and the mean absolute error of the step named evaluate."""
        flow, _ = import_steps(
            tmp_path,
            make_loader(shared_directory / "weka" / "data" / f"{data_name}.arff", {"dataSet": ["class"]}),
            make_step("ClassAssigner", "class", {"dataSet": [first_name]}, classColumn="/last"),
            *steps,
        )
        results = run_flow(flow)
        assert not [result.error for result in results.values() if result.error]
        scores = results["evaluate"].scores.models[0]
        return round(scores.accuracy * len(scores.targets)), round(scores.mae, 4)

    return evaluate


EVALUATOR = make_step("ClassifierPerformanceEvaluator", "evaluate")
TO_EVALUATOR = {"batchClassifier": ["evaluate"]}


@pytest.mark.parametrize(
    ("position", "filter_name", "expected"),
    [
        ("before folds", "resample", (606, 0.2804)),
        ("before folds", "discretize", (721, 0.3429)),
        ("before folds", "select", (736, 0.3394)),
        ("before folds", "cluster", (706, 0.3437)),
        ("before folds", "randomize", (694, 0.3541)),
        ("before folds", "percentage", (464, 0.3588)),
        ("before folds", "expression", (705, 0.3474)),
        ("after folds", "resample", (657, 0.3628)),
        ("after folds", "percentage", (701, 0.3473)),
        ("after split", "select", (255, 0.3307)),
        ("after split", "cluster", (239, 0.3484)),
    ],
)
def test_filter_gives_wekas_scores_at_each_position(evaluate_steps, position, filter_name, expected):
    is_first = position == "before folds"
    divider_type = "TrainTestSplitMaker" if position == "after split" else "CrossValidationFoldMaker"
    steps = [
        make_step(divider_type, "divide", connect_train_and_test("learn" if is_first else "filter")),
        make_any_filter(
            *FILTERS[filter_name], {"dataSet": ["divide"]} if is_first else connect_train_and_test("learn")
        ),
        make_classifier("trees.J48", "", TO_EVALUATOR),
    ]
    assert evaluate_steps("credit-g", "filter" if is_first else "divide", *steps, EVALUATOR) == expected


@pytest.mark.parametrize(
    ("data_name", "class_name", "options", "expected"),
    [
        ("credit-g", "meta.FilteredClassifier", "", (724, 0.3417)),
        ("credit-g", "meta.AttributeSelectedClassifier", "", (713, 0.3478)),
        ("credit-g", "trees.DecisionStump", "", (700, 0.3765)),
        ("labor", "bayes.NaiveBayes", "-D", (49, 0.1475)),
        ("labor", "lazy.IBk", "-K 15 -X", (52, 0.152)),
        ("iris", "lazy.IBk", "-K 15 -X -I", (142, 0.0392)),
    ],
)
def test_classifier_variant_gives_wekas_scores(evaluate_steps, data_name, class_name, options, expected):
    folds = make_step("CrossValidationFoldMaker", "folds", connect_train_and_test("learn"))
    classifier = make_classifier(class_name, options, TO_EVALUATOR)
    assert evaluate_steps(data_name, "folds", folds, classifier, EVALUATOR) == expected


@pytest.mark.parametrize(("data_name", "expected"), [("iris", (142, 0.0425)), ("labor", (47, 0.19))])
def test_instance_stream_gives_wekas_incremental_scores(evaluate_steps, data_name, expected):
    steps = [
        make_step("Dummy", "stream", {"instance": ["learn"]}),
        make_classifier("bayes.NaiveBayesUpdateable", "", {"incrementalClassifier": ["evaluate"]}),
        make_step("IncrementalClassifierEvaluator", "evaluate", {"chart": ["chart"]}),
        make_step("StripChart", "chart"),
    ]
    assert evaluate_steps(data_name, "stream", *steps) == expected


@pytest.mark.parametrize(
    ("probabilities", "expected_names"), [(False, ["class_predicted_by: J48"]), (True, ["J48_prob_yes", "J48_prob_no"])]
)
def test_appender_names_the_predictions_as_weka_does(shared_directory, tmp_path, probabilities, expected_names):
    flow, _ = import_steps(
        tmp_path,
        make_loader(shared_directory / "weka" / "data" / "weather.numeric.arff", {"dataSet": ["split"]}),
        make_step("TrainTestSplitMaker", "split", connect_train_and_test("learn")),
        make_classifier("trees.J48", "", {"batchClassifier": ["append"]}),
        make_step("PredictionAppender", "append", {"testSet": ["view"]}, appendProbabilities=probabilities),
        make_step("TextViewer", "view"),
    )
    table = run_flow(flow)["append"].data
    assert (table.schema.names[5:], len(table), flow["view"].info.type) == (expected_names, 5, "table-viewer")


GRID = "@attribute k numeric\n@attribute v {y,x}\n@data\n1,x\n2,y\n3,?\n4,x\n"


def test_rows_are_routed_sorted_appended_and_joined(tmp_path):
    rule = "&& (&& [k@EC@ = @EC@2] || [/first@EC@ > @EC@2] && ![v@EC@ = @EC@y])"
    flow, _ = import_steps(
        tmp_path,
        make_grid("grid", GRID, {"dataSet": ["route"]}),
        make_grid("names", "@attribute id numeric\n@attribute w {a,b}\n@data\n1,a\n4,b\n9,a\n", {"dataSet": ["join"]}),
        make_step(
            "FlowByExpression",
            "route",
            {"dataSet": ["append", "sort"]},
            expressionString=rule,
            trueStepName="append",
            falseStepName="sort",
        ),
        make_step("Sorter", "sort", {"dataSet": ["append"]}, sortDetails="k@@SR@@Y"),
        make_step("Appender", "append", {"dataSet": ["join"]}),
        make_step("Join", "join", keySpec="id@@KS@@k"),
    )
    results = run_flow(flow)
    assert results["append"].data.cells("k").tolist() == [4, 3, 2, 1]
    assert results["route"].data.cells("k").tolist() == [4]
    expected_join = {"id": [1, 4], "w": ["a", "b"], "k": [1, 4], "v": ["x", "x"]}
    assert results["join"].data.to_pandas().to_dict("list") == expected_join


def test_columns_after_a_join_have_wekas_indices_and_names(tmp_path):
    flow, warnings = import_steps(
        tmp_path,
        make_grid("left", GRID, {"dataSet": ["join"]}),
        make_grid("right", "@attribute id numeric\n@attribute v {a,b}\n@data\n1,b\n", {"dataSet": ["join"]}),
        make_step("Join", "join", {"dataSet": ["filter"]}, keySpec="k@@KS@@id"),
        make_any_filter("unsupervised.attribute.Remove", "-R 3"),
    )
    assert run_flow(flow)["filter"].data.to_pandas().to_dict("list") == {"k": [1], "v": ["x"], "v_2": ["b"]}
    assert not warnings


def test_cluster_is_the_last_column_when_em_selects_k(tmp_path):
    flow, _ = import_steps(
        tmp_path,
        make_grid("grid", GRID, {"dataSet": ["filter"]}),
        make_any_filter("unsupervised.attribute.AddCluster", '-W "weka.clusterers.EM -X 2"', {"dataSet": ["class"]}),
        make_step("ClassAssigner", "class", classColumn="/last"),
    )
    columns = [(column.name, column.role) for column in run_flow(flow)["class"].data.schema]
    assert columns == [("k", "feature"), ("v", "feature"), ("cluster", "class")]


def test_data_grid_keeps_declared_labels(tmp_path):
    flow, _ = import_steps(tmp_path, make_grid("grid", GRID.replace("{y,x}", "{y,unused,x}"), {}))
    table = run_flow(flow)["grid"].data
    assert (table.schema["v"].labels, table.cells("v").tolist()) == (("y", "unused", "x"), [2, 0, -1, 2])


@pytest.mark.parametrize("comparison", ["contains", "startsWith", "endsWith"])
def test_text_conditions_distinguish_case(tmp_path, comparison):
    flow, warnings = import_steps(
        tmp_path,
        make_grid("grid", "@attribute v {aba,ABA}\n@data\naba\nABA\n?\n", {"dataSet": ["route"]}),
        make_step("FlowByExpression", "route", expressionString=f"&& (&& [v@EC@ {comparison} @EC@A])"),
    )
    assert (run_flow(flow)["route"].data.to_pandas()["v"].tolist(), warnings) == (["ABA"], [])


@pytest.mark.parametrize(
    ("labels", "absent", "options"),
    [("t", "?", ""), ("f,t", "f", "-I 2"), ("t,f", "f", "-P 1 -S")],
)
def test_fpgrowth_uses_the_label_that_means_present(tmp_path, labels, absent, options):
    text = f"@attribute a {{{labels}}}\n@attribute b {{{labels}}}\n@data\n" + "t,t\n" * 3 + f"{absent},t\n"
    flow, _ = import_steps(
        tmp_path,
        make_grid("grid", text + f"{absent},{absent}\n" * 4, {"dataSet": ["rules"]}),
        make_step("Associator", "rules", associator=make_option_handler("weka.associations.FPGrowth", options)),
    )
    rules = run_flow(flow)["rules"].data.to_pandas()
    assert rules[["premise", "consequence", "count"]].to_numpy().tolist() == [["a=t", "b=t", 3]]


@pytest.mark.parametrize(
    ("class_name", "options", "expected_shape"),
    [("instance.RemoveDuplicates", "", (4, ["k", "v"])), ("attribute.RemoveType", "-T nominal", (5, ["k"]))],
)
def test_duplicates_and_types_are_removed(tmp_path, class_name, options, expected_shape):
    grid = make_grid("grid", f"{GRID}1,x\n", {"dataSet": ["filter"]})
    flow, _ = import_steps(tmp_path, grid, make_any_filter(f"unsupervised.{class_name}", options))
    table = run_flow(flow)["filter"].data
    assert (len(table), table.schema.names) == expected_shape


@pytest.mark.parametrize(
    ("options", "expected_row_count"), [("-C 7 -L 1,last -V", 53), ("-C 7 -L 2 -M -V", 4), ("-C 6 -S 38 -V", 21)]
)
def test_remove_with_values_keeps_wekas_rows(shared_directory, tmp_path, options, expected_row_count):
    loader = make_loader(shared_directory / "weka" / "data" / "labor.arff", {"dataSet": ["filter"]})
    flow, _ = import_steps(tmp_path, loader, make_any_filter("unsupervised.instance.RemoveWithValues", options))
    assert len(run_flow(flow)["filter"].data) == expected_row_count


def test_expression_with_positions_runs_once_the_data_is_located(tmp_path):
    flow, _ = import_steps(
        tmp_path,
        make_loader("absent.csv", {"dataSet": ["filter"]}, "-F ;"),
        make_any_filter("unsupervised.attribute.AddExpression", "-E min(a2,1,000)-A1^2", {"dataSet": ["out"]}),
        make_saver("out", "-F ;", "CSVSaver"),
    )
    (tmp_path / "absent.csv").write_text("x;y;t\n3;5;'a;b'\n")
    assert run_flow(flow)["filter"].data.steps[0].expression == "min([y], 1, 000) - [x] ^ 2"
    assert (tmp_path / "out.csv").read_text("utf-8-sig") == 'x;y;t;"min(a2,1,000)-A1^2"\n3;5;"a;b";-9\n'


def test_database_steps_keep_no_address_or_credentials(tmp_path):
    login = "-url jdbc:mysql://db.invalid/shop -user alice -password secret"

    def make_settings(kind, options):
        return {"class": f"weka.core.converters.Database{kind}", "options": f"{login} {options}"}

    flow, warnings = import_steps(
        tmp_path,
        make_step(
            "Loader", "load", {"dataSet": ["save"], "text": ["bad"]}, loader=make_settings("Loader", '-Q "SELECT 1"')
        ),
        make_step("Saver", "save", saver=make_settings("Saver", "-T scores")),
        make_step("UnknownSaver", "bad", saver=make_settings("Saver", '-T "unclosed')),
    )
    flow.save(tmp_path / "flow.json")
    text = (tmp_path / "flow.json").read_text() + "".join(warnings)
    assert not [word for word in ("db.invalid", "alice", "secret") if word in text]
    assert (flow["load"].query, flow["save"].table, type(flow["bad"])) == ("SELECT 1", "scores", Placeholder)
    assert flow["load"].describe_missing_input(()) == "Choose a database."


def test_placeholder_names_the_step_and_not_one_of_its_settings(tmp_path):
    image_format = {"type": "enumHelper", "class": "weka.knowledgeflow.steps.ImageSaver$ImageFormat", "value": "PNG"}
    flow, _ = import_steps(tmp_path, make_step("SubstringLabeler", "step", format=image_format))
    assert flow["step"].info.type == "Weka SubstringLabeler"


def test_set_variables_become_flow_variables(tmp_path):
    for name, row_count in ("a", 4), ("b", 10):
        (tmp_path / f"{name}.csv").write_text("x\n" + "1\n" * row_count)
    flow, _ = import_steps(
        tmp_path,
        make_step("SetVariables", "set", varsInternalRep=f"file@v@v{tmp_path / 'a.csv'}@@vv@@share@v@v50@@vv@@"),
        make_step("Loader", "load", {"dataSet": ["split"]}, loader={"class": "CSVLoader", "filePath": "${file}"}),
        make_step("TrainTestSplitMaker", "split", trainPercent="${share}"),
    )
    flow.save(tmp_path / "flow.json")
    flow = Flow.load(tmp_path / "flow.json")
    assert len(flow.run()["split"].train) == 2
    assert len(flow.run(variables={"file": tmp_path / "b.csv"})["split"].train) == 5


@pytest.mark.parametrize(("is_loop", "expected_row_count"), [(False, 4), (True, 14)])
def test_job_runs_the_linked_flow(tmp_path, is_loop, expected_row_count):
    for name, row_count in ("a", 4), ("b", 10):
        (tmp_path / f"{name}.csv").write_text("x\n" + "1\n" * row_count)
    loader = make_step("Loader", "load", {"dataSet": ["out"]}, loader={"class": "CSVLoader", "filePath": "${file}"})
    (tmp_path / "inner.kf").write_text(json.dumps({"steps": [loader, make_step("WriteDataToResult", "out")]}))
    paths = [(tmp_path / name).as_posix() for name in ("a.csv", "b.csv")]
    definitions = {"dynamicVarsInternalRep": "f@a@afile@v@v"} if is_loop else {"varsInternalRep": f"file@v@v{paths[0]}"}
    flow, _ = import_steps(
        tmp_path,
        make_grid("grid", "@attribute f string\n@data\n'{}'\n'{}'\n".format(*paths), {"instance": ["set"]}),
        make_step("SetVariables", "set", {"environment": ["job"]}, **definitions),
        make_step("Job", "job", {"jobSuccess": ["get"]}, flowFile="D:/flows/inner.kf"),
        make_step("GetDataFromResult", "get", {"dataSet": ["result"]}),
        make_saver("result"),
    )
    flow.run()
    assert len(flowtool.load(tmp_path / "result.arff")) == expected_row_count


def test_job_that_runs_its_own_flow_is_refused(tmp_path):
    import_steps(tmp_path, make_step("Job", "job", flowFile="flow.kf"))
    assert "cycle" in run_flow(read_kf(tmp_path / "flow.kf")[0])["job"].error
