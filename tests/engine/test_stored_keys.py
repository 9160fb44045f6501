"""The names that flow files, exported scripts and Python callers depend on.

A name in `stored_keys.json` may change only with a migration. New names are added to that file.
"""

import json
from pathlib import Path

import pytest

from flowtool import FlowtoolError, node
from flowtool.engine import StructuredParameter, get_node_types
from flowtool.engine.flow_schema import FlowDocument, LinkEntry, NodeEntry, NoteEntry

EXPECTED_PATH = Path(__file__).with_name("stored_keys.json")


def describe_node_type(node_class):
    names = {"inputs": node_class.inputs, "outputs": node_class.outputs, "params": node_class.parameters}
    return {key: " ".join(sorted(values)) for key, values in names.items()}


def list_stored_keys(schema):
    return [field.alias or name for name, field in schema.model_fields.items()]


def test_node_types_ports_and_parameters_keep_their_names():
    actual = {name: describe_node_type(node_class) for name, node_class in get_node_types().items()}
    assert actual == json.loads(EXPECTED_PATH.read_bytes())


def test_flow_file_keeps_its_keys():
    assert list_stored_keys(FlowDocument) == ["format", "version", "name", "variables", "nodes", "links", "notes"]
    assert list_stored_keys(NodeEntry) == ["id", "type", "title", "params", "position", "bypassed", "reason"]
    assert list_stored_keys(LinkEntry) == ["from", "to"]
    assert list_stored_keys(NoteEntry) == ["text", "position", "width"]


def test_structured_parameters_declare_and_keep_their_keys():
    get_node_types()  # imports every parameter type
    schemas = StructuredParameter.__subclasses__()
    assert {tuple(field.alias for field in schema.model_fields.values()) for schema in schemas} == {
        ("column", "operator", "value"),
        ("function", "column", "name"),
        ("name", "cluster", "marks"),
        ("column", "labels", "numbers", "fit", "marks"),
        ("column", "low", "high"),
        ("items", "layout", "columns", "transaction_column", "separator"),
        ("column", "operator", "threshold", "labels", "includes_missing"),
        ("path",),
        ("runs", "witnesses", "digest"),
        ("x", "y", "outline", "jitter", "x_labels", "y_labels", "kept"),
    }


def test_callers_pass_stored_keys_and_not_field_names():
    entry = {"name": "Young", "cluster": 0, "marks": {"age": 20.0}}
    assert node("kmeans", names=[entry]).model_dump()["names"] == (entry,)
    with pytest.raises(FlowtoolError, match="no such key"):
        node("kmeans", names=[{"name": "Young", "cluster": 0, "signature": {}}])
