"""The fitted model that every learner produces."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from flowtool import prep, store
from flowtool.data import Block, Column, ColumnType, Role, Schema, Table, sum_label_weights
from flowtool.errors import FlowtoolError
from flowtool.language import tr, use_invariant_numbers
from flowtool.model.base import Model, register_model_kind
from flowtool.model.histograms import Histogram, sample_rows
from flowtool.model.output_column import ModelOutputColumn
from flowtool.model.serialization.tagged_types import deserialize_tagged, serialize_tagged
from flowtool.model.supervised.predictors import PREDICTOR_CLASSES, SupervisedPredictor
from flowtool.utils.document_format import Document
from flowtool.utils.formatting import format_count, format_text_table
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray
lazy from flowtool.model.supervised.encoding import count_labels, encode_features, encode_targets, make_feature_encoder
lazy from flowtool.model.supervised.file_schema import SupervisedFileSchema

PREDICTION_COLUMN = "prediction"
PROBABILITY_PREFIX = "probability_"


@register_model_kind("supervised")
@dataclass(frozen=True, eq=False, repr=False)
class SupervisedModel(Model):
    """A classifier if `class_column` is nominal, otherwise a regression model."""

    class_column: Column
    """Nominal also if the table's column holds numbers that stand for classes, such as 0 and 1."""
    predictor: SupervisedPredictor
    training_table: Table | None = None
    """The learner's input, whose history cross-validation runs again. A model file does not store it."""

    def __getstate__(self) -> dict[str, object]:
        # A Dask task that refers to a prediction column must not carry the training rows.
        return vars(self) | {"training_table": None}

    @property
    def class_count(self) -> int:
        return len(self.class_column.labels)

    @property
    def shape_text(self) -> str:
        return f"→ {self.class_column.name}"

    @property
    def holds_training_rows(self) -> bool:
        return self.predictor.holds_training_rows

    @use_invariant_numbers()
    def format_report(self) -> str:
        return self.predictor.format_text(self.feature_columns, self.class_column)

    def format_prediction_summary(self, table: Table) -> str:
        if not self.class_count:
            return format_count(len(table), "row")
        counts = sum_label_weights(table, table.schema[PREDICTION_COLUMN], weighted=False)
        rows = [[label, f"{count:,.0f}"] for label, count in zip(self.class_column.labels, counts, strict=True)]
        return "\n".join(format_text_table([[tr("Prediction"), tr("Rows")], *rows]))

    def compute_predictions(self, prepared: Table, progress_callback: ProgressCallback = ignore_progress) -> FloatArray:
        """Return the result of `SupervisedPredictor.predict` for `prepared`, which has been through `steps`."""
        features = encode_features(prepared, self.feature_columns, progress_callback)
        return self.predictor.predict(features, progress_callback)

    def with_prediction_histogram(self, predictions: FloatArray, weights: FloatArray | None) -> Self:
        """Return the model with the distribution of its `predictions` for the training rows."""
        values = predictions.argmax(axis=1).astype(np.int32) if self.class_count else predictions[:, 0].copy()
        table = Table.from_columns([self.class_column], [values], weights)
        sample = sample_rows(table, table.schema, ignore_progress)
        return replace(self, prediction_histogram=Histogram.fit(sample, self.class_column.name))

    def encode_targets(self, table: Table) -> FloatArray:
        """Return each row's actual class code or number, with NaN for a missing value or an unknown label."""
        return encode_targets(table, self.class_column)

    def add_predictions(
        self, table: Table, prepared: Table, distances: bool, progress_callback: ProgressCallback
    ) -> Table:
        if prepared.is_out_of_core and not self.predictor.depends_on_previous_rows:
            predictor, encode_block = self.predictor, make_feature_encoder(prepared.schema, self.feature_columns)
            predictions = store.derived(
                lambda block: predictor.predict(encode_block(block), ignore_progress),
                prepared.blocks,
                progress_callback=progress_callback,
                text=tr("Labeling the rows"),
            )
        else:
            predictions = table.split_array_by_block(self.compute_predictions(prepared, progress_callback))
        return self.add_prediction_columns(table, predictions)

    def add_prediction_columns(self, table: Table, predictions: Sequence[FloatArray]) -> Table:
        """Append `prediction` and the probabilities, from one array of `predictions` per block.

        An existing column with one of these names gets the prefix `previous_`.
        """
        labels = self.class_column.labels
        # The role is IGNORED so that downstream learners do not use the results as features.
        columns = [
            PredictionColumn(PREDICTION_COLUMN, self.class_column.type, labels, Role.IGNORED, model=self),
            *(Column(PROBABILITY_PREFIX + label, ColumnType.NUMERIC, role=Role.IGNORED) for label in labels),
        ]
        names = [column.name for column in columns]
        if existing_names := [table.schema[name].name for name in names if table.schema.has_column(name)]:
            backup_names = prep.make_unique_names([f"previous_{name}" for name in existing_names], table.schema.names)
            table = table.rename_columns(dict(zip(existing_names, backup_names, strict=True)))

        def extend_block(block: Block, block_predictions: FloatArray) -> Block:
            values = list(np.array(block_predictions.T, order="C"))
            if labels:
                values.insert(0, block_predictions.argmax(axis=1).astype(np.int32))
            return block.with_cells({**block.cells, **dict(zip(names, values, strict=True))})

        schema = Schema([*table.schema, *columns], table.schema.original_columns)
        return replace(table.changed(extend_block, predictions), schema=schema)

    def serialize(self) -> Document:
        column = self.class_column
        return {
            **super().serialize(),
            "target": {"name": column.name, "type": column.type, "labels": column.labels},
            "predictor": serialize_tagged("kind", PREDICTOR_CLASSES, self.predictor),
        }

    @classmethod
    def deserialize(cls, document: Document) -> Self:
        content = SupervisedFileSchema.model_validate(document)
        labels = content.target.labels
        model = cls(
            class_column=Column(content.target.name, content.target.type, labels, Role.CLASS),
            predictor=deserialize_tagged("predictor", "kind", PREDICTOR_CLASSES, content.predictor),
            **content.build_pipeline_fields(),
        )
        if not (
            content.target.type == (ColumnType.NOMINAL if labels else ColumnType.NUMERIC)
            and len(set(labels)) == len(labels)
            and all(c.type == ColumnType.NOMINAL or not c.labels for c in model.feature_columns)
            and all(c.type != ColumnType.STRING for c in model.feature_columns)
            and model.predictor.is_valid_for(count_labels(model.feature_columns), len(labels))
        ):
            raise FlowtoolError(tr('"predictor", "target" and "columns" are inconsistent. Save the model again.'))
        return model


@dataclass(frozen=True)
class PredictionColumn(ModelOutputColumn):
    """A prediction column that refers to the model that produced it, so that the table alone can be evaluated."""

    model: SupervisedModel = field(kw_only=True, compare=False, repr=False)
