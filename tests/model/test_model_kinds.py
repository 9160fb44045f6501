"""A kind of model and a step from outside flowtool, as the docstrings of `Model` and `register_step` describe."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

import flowtool
from flowtool import Flow, FlowtoolError, FlowtoolWarning, Model, load_model, node, store
from flowtool.data import Column, ColumnType, Schema
from flowtool.model import ModelFileSchema, base, register_model_kind, register_step
from flowtool.model.serialization import model_file, tagged_types
from tests.tables import make_table


@dataclass(frozen=True)
class DoubleStep:
    source: str
    scaled_output_columns = ()

    def find_input_columns(self, output_names):
        return output_names - {"double"} | {self.source}

    def transform_schema(self, input_schema):
        return Schema([*input_schema, Column("double", ColumnType.NUMERIC)])

    def transform_block(self, input_schema, block):
        return {**block.cells, "double": 2 * block.cells[self.source]}

    def get_pre_transform_columns(self, input_schema):
        return input_schema.original_columns


class ThresholdFileSchema(ModelFileSchema):
    threshold: float


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdModel(Model):
    threshold: float

    @property
    def shape_text(self):
        return f"> {self.threshold}"

    def format_report(self):
        return f"High if {self.columns[0]} {self.shape_text}"

    def add_predictions(self, table, prepared, distances, progress_callback):
        name = self.columns[0]
        codes = store.derived(lambda block: (block.cells[name] > self.threshold).astype(np.int32), prepared.blocks)
        return table.with_column(Column("prediction", ColumnType.NOMINAL, ("low", "high")), codes)

    def serialize(self):
        return {**super().serialize(), "threshold": self.threshold}

    @classmethod
    def deserialize(cls, document):
        content = ThresholdFileSchema.model_validate(document)
        return cls(threshold=content.threshold, **content.build_pipeline_fields())


def register_plugin():
    register_model_kind("threshold")(ThresholdModel)
    register_step("double")(DoubleStep)


def unregister_plugin():
    base.MODEL_KINDS.pop("threshold", None)
    model_file.STEP_CLASSES.pop("double", None)


@pytest.fixture
def model():
    register_plugin()
    table = make_table(x=[1, 2, 8, 9], unused=list("abab")).apply(DoubleStep("x"))
    yield ThresholdModel.from_training_table(table, [table.schema["double"]], threshold=10.0)
    unregister_plugin()


@pytest.fixture
def model_path(model, tmp_path):
    node("save-model", path=tmp_path / "model.json")(model=model)
    return tmp_path / "model.json"


def test_loaded_model_replays_steps_and_detects_drift(model_path):
    loaded = node("model-loader", path=model_path)().model
    assert loaded.format_report() == "High if double > 10.0"
    assert [column.name for column in loaded.inputs] == ["x"]
    with pytest.warns(FlowtoolWarning, match="training range of 1 to 9"):
        scored = node("apply-model")(model=loaded, data=make_table(x=[4, 6, 100])).data
    assert list(scored.to_pandas()["prediction"]) == ["low", "high", "high"]


def test_model_applies_to_out_of_core_table(model, tmp_path):
    flowtool.save(make_table(x=np.tile([4.0, 6.0], 200_000)), tmp_path / "new.parquet")
    with flowtool.configure(memory="1MB"):
        scored = model.apply(flowtool.load(tmp_path / "new.parquet"))
        assert scored.is_out_of_core
        assert sum(scored.map(lambda block: int(block.cells["prediction"].sum()))) == 200_000


def test_loading_discovers_plugins(model_path, monkeypatch):
    unregister_plugin()
    monkeypatch.setattr(tagged_types, "get_node_types", register_plugin)
    assert load_model(model_path).steps == (DoubleStep("x"),)


def test_unknown_kind_and_step_name_their_plugin(model_path):
    del model_file.STEP_CLASSES["double"]
    with pytest.raises(FlowtoolError, match=r'steps\[0\]: "double" needs the plug-in "tests"'):
        load_model(model_path)
    unregister_plugin()
    with pytest.raises(FlowtoolError, match='kind: "threshold" needs the plug-in "tests"'):
        load_model(model_path)


def test_unregistered_kind_cannot_be_saved(model, tmp_path):
    unregister_plugin()
    with pytest.raises(FlowtoolError, match=r"no plug-in has registered the class (ThresholdModel|DoubleStep)"):
        model.save(tmp_path / "model.json")


def test_built_in_tag_cannot_be_replaced():
    with pytest.raises(ValueError, match="already registered for ImputeStep"):
        register_step("fill")(DoubleStep)


def test_clustering_node_rejects_another_kind(model, model_path):
    message = '"model" needs a ClusteringModel, but received a ThresholdModel'
    with pytest.raises(FlowtoolError, match=message):
        node("dendrogram")(model=model)
    document = {
        "format": "flowtool-flow",
        "version": 1,
        "nodes": [
            {"id": "loader", "type": "model-loader", "params": {"path": model_path.name}},
            {"id": "tree", "type": "dendrogram"},
        ],
        "links": [{"from": "loader.model", "to": "tree.model"}],
    }
    (flow_path := model_path.with_name("flow.json")).write_text(json.dumps(document))
    flow = Flow.load(flow_path)
    with pytest.raises(FlowtoolError, match=message):
        flow.run()
