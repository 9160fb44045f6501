"""Weka's XML flow format, and the encoding of both formats."""

import json
import re
from random import Random
from xml.sax.saxutils import escape

import pytest

from flowtool import Flow, FlowtoolError
from flowtool.engine import Placeholder
from flowtool.exchange import read_kf
from tests.exchange.kf_builders import make_loader, make_step, run_flow
from tests.mutation import mutate_tokens


def make_object(name, content, java_class="java.lang.String"):
    text = "".join(content) if isinstance(content, list) else escape(str(content))
    return f'<object class="{java_class}" name="{name}">{text}</object>'


def make_bean(number, kind, name=None, extra=(), **properties):
    bean = make_object(
        "bean", [*extra, *map(make_object, properties, properties.values(), strict=True)], f"weka.gui.beans.{kind}"
    )
    fields = {"id": number, "x": 100 * number, "y": 50} | ({"custom_name": name} if name else {})
    return make_object(
        number, [bean, *map(make_object, fields, fields.values(), strict=True)], "weka.gui.beans.BeanInstance"
    )


def make_algorithm(java_class, *options, **properties):
    entries = [make_object(index, option) for index, option in reversed(list(enumerate([*options, *[""] * 10])))]
    children = [make_object("options", entries), *map(make_object, properties, properties.values(), strict=True)]
    return [make_object("wrappedAlgorithm", children, f"weka.{java_class}")]


def make_link(source, target, connection_type):
    fields = {"source_id": source, "target_id": target, "eventname": connection_type}
    return make_object(0, list(map(make_object, fields, fields.values(), strict=True)), "weka.gui.beans.BeanConnection")


def make_kfml(beans, links=(), doctype=""):
    root = make_object("__root__", [make_object(0, list(beans)), make_object(1, list(links))])
    return f'<?xml version="1.0" encoding="utf-8"?>\n{doctype}{root}'


DISTANCE = 'weka.core.neighboursearch.LinearNNSearch -A "weka.core.EuclideanDistance -R first-last"'
GROUP = [
    make_bean(2, "CrossValidationFoldMaker", folds=4, seed=3),
    make_bean(3, "Classifier", extra=make_algorithm("classifiers.lazy.IBk", "-K", "3", "-A", DISTANCE)),
    make_link(2, 3, "trainingSet"),
    make_link(2, 3, "testSet"),
]
FLOW_XML = make_kfml(
    [
        make_bean(0, "Loader", extra=make_algorithm("core.converters.CSVLoader", file="C:\\data\\rows.csv")),
        make_bean(1, "ClassValuePicker", "same", classValueIndex=1),
        make_bean(9, "MetaBean", extra=[make_object("subFlow", GROUP)]),
        make_bean(4, "ClassifierPerformanceEvaluator", "same"),
        make_bean(5, "TextSaver", filename="scores"),
        make_bean(6, "Note", noteText="a < b"),
    ],
    [
        make_link(0, 1, "dataSet"),
        make_link(1, 2, "dataSet"),
        make_link(3, 4, "batchClassifier"),
        make_link(4, 5, "text"),
    ],
)


def import_kfml(directory, text):
    (directory / "flow.kfml").write_text(text, encoding="utf-8")
    return read_kf(directory / "flow.kfml")


def test_kfml_flow_with_a_group_and_repeated_names_runs(tmp_path):
    (tmp_path / "rows.csv").write_text("x,c\n" + "".join(f"{i},{'ab'[i > 9]}\n" for i in range(20)))
    flow, _ = import_kfml(tmp_path, FLOW_XML)
    assert list(flow.nodes) == ["CSVLoader", "same", "IBk", "same_2", "TextSaver"]
    assert (flow["IBk"].k, flow["same_2"].folds, flow["same_2"].seed, flow.notes[0].text) == (3, 4, 3, "a < b")
    assert run_flow(flow)["same"].data.schema["c"].labels == ("b", "a")
    assert "Correctly Classified Instances" in (tmp_path / "scores.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (make_kfml([], doctype='<!DOCTYPE object [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>'), "declares XML entities"),
        (make_kfml([], doctype='<!DOCTYPE object [<!ENTITY a SYSTEM "absent.txt">]>'), "declares XML entities"),
        (make_kfml(["&a;"], doctype='<!DOCTYPE object SYSTEM "absent.dtd">'), "declares XML entities"),
        (
            make_kfml([], doctype=f"<!DOCTYPE o [{''.join(f'<!ATTLIST o a{i} CDATA #IMPLIED>' for i in range(40))}]>"),
            "attr",
        ),
        ("<object>" * 1000, "nested over 64"),
        (f"<object>{'<o/>' * 150_000}</object>", "over 150,000 XML elements"),
        ("<object>", "not valid XML at line 1"),
        ("<html/>", "not a flow of Weka"),
        (make_kfml(make_bean(i, "TextViewer") for i in range(1001)), "over 1,000 steps"),
        (make_kfml([make_bean(0, "Loader")], [make_link(0, 1, "text")] * 3001), "over 3,000 connections"),
        (" " * 5_000_001, "over 5 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_or_excessive_xml_is_refused(tmp_path, text, message):
    with pytest.raises(FlowtoolError, match=rf"flow\.kfml.*{message}"):
        import_kfml(tmp_path, text)


def test_unknown_java_class_becomes_a_named_placeholder(tmp_path):
    flow, _ = import_kfml(tmp_path, make_kfml([make_bean(0, "SubstringLabeler")]))
    assert isinstance(flow["SubstringLabeler"], Placeholder)
    assert flow["SubstringLabeler"].info.type == "Weka SubstringLabeler"


@pytest.mark.parametrize("extension", [".kf", ".kfml"])
def test_encoding_applies_to_the_flow_and_its_data(tmp_path, extension):
    loader = make_algorithm("core.converters.CSVLoader", file="rows.csv")
    steps = [make_loader("rows.csv", {}, name="đơn"), make_step("TextViewer", "view")]
    text = json.dumps({"steps": steps}, ensure_ascii=False)
    path = tmp_path / f"flow{extension}"
    path.write_text(text if extension == ".kf" else make_kfml([make_bean(0, "Loader", "đơn", loader)]), "cp1258")
    (tmp_path / "rows.csv").write_text("đo\n1\n", "cp1258")
    with pytest.raises(FlowtoolError, match="not in the utf-8 encoding") as raised:
        Flow.load(path)
    assert raised.value.fixes[0].params == {"encoding": "cp1258"}
    assert Flow.load(path, encoding="cp1258")["đơn"]().data.schema.names == ["đo"]
    with pytest.raises(FlowtoolError, match="no encoding"):
        Flow.load(path, encoding="hex")


def test_mutated_xml_is_imported_or_refused(tmp_path):
    tokens = re.findall(r'[^<>"]+|.', FLOW_XML)
    words = [token for token in tokens if token not in '<>"' and "=" not in token and "object" not in token]
    replacements = [*words, "", "-1", "9" * 5000, "²", "&#0;", "&amp;", "&x;", "<a/>", "\x00", "weka.gui.beans.Job"]
    word_set, imported_count = set(words), 0
    for seed in range(50):
        rng = Random(seed)
        mutated = [rng.choice(replacements) if token in word_set and rng.random() < 0.01 else token for token in tokens]
        try:
            flow, _ = import_kfml(tmp_path, "".join(mutated if seed % 5 else mutate_tokens(rng, tokens, replacements)))
        except FlowtoolError as error:
            assert "flow.kfml" in str(error)
            continue
        flow.save(tmp_path / "flow.json")
        assert Flow.load(tmp_path / "flow.json").nodes.keys() == flow.nodes.keys()
        imported_count += 1
    assert imported_count > 15
