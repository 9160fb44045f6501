from dataclasses import dataclass

import numpy as np

from flowtool import store
from flowtool.data import Column, ColumnType, Table, sum_label_weights
from flowtool.engine import Context, Info, Node, param
from flowtool.language import tr
from flowtool.model import Model, ModelFileSchema, register_model_kind


class MajorityFileSchema(ModelFileSchema):
    label: str


@register_model_kind("majority")
@dataclass(frozen=True, eq=False, repr=False)
class MajorityModel(Model):
    label: str

    @property
    def shape_text(self):
        return self.label

    def format_report(self):
        return tr("Always predicts {label}.", label=self.label)

    def add_predictions(self, table, prepared, distances, progress_callback):
        codes = store.derived(lambda block: np.zeros(len(block), np.int32), prepared.blocks)
        return table.with_column(Column("prediction", ColumnType.NOMINAL, (self.label,)), codes)

    def serialize(self):
        return {**super().serialize(), "label": self.label}

    @classmethod
    def deserialize(cls, document):
        content = MajorityFileSchema.model_validate(document)
        return cls(label=content.label, **content.build_pipeline_fields())


class MajorityClass(Node):
    """Predict the most frequent class."""

    info = Info("majority-class", "Majority Class", "Classifiers")

    class_column: str = param("class", "Class column")

    def run(self, ctx: Context, data: Table) -> MajorityModel:
        target = data.schema[self.class_column]
        label = target.labels[sum_label_weights(data, target).argmax()]
        features = [column for column in data.schema if column.name != target.name]
        return MajorityModel.from_training_table(data, features, label=label)
