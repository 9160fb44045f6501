"""The base class of learner nodes: the class column, the feature columns and Weka's option strings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, NamedTuple

from flowtool import prep
from flowtool.engine import Columns, Context, Node, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import format_number, tr
from flowtool.model.supervised.class_column import (
    CLASS_COLUMN_TYPES,
    factorize_classes,
    find_class_column,
    is_class_transformed,
)
from flowtool.utils.formatting import quote_value
lazy from flowtool.data import Column, ColumnType, Role, Table, compute_stats_requiring_finite
lazy from flowtool.exchange.weka.options import WekaOptions, get_simple_class_name, tokenize_options
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.model import SELECTABLE_FEATURE_TYPES, EstimatorSpec
lazy from flowtool.model.supervised.encoding import build_training_set
lazy from flowtool.model.supervised.feature_selection import select_predictive_columns
lazy from flowtool.model.supervised.model import SupervisedModel
lazy from flowtool.model.supervised.predictors import SupervisedPredictor
lazy from flowtool.model.supervised.training_checks import check_training_set

MAX_CLASS_COUNT = 1000
_MAX_INFERRED_CLASS_COUNT = 20


class LearnerResult(NamedTuple):
    data: Table
    model: "SupervisedModel"


class Learner(Node):
    """A node that fits a `SupervisedModel`. A subclass implements `fit_predictor`."""

    trailing_parameters = "columns", "task", "weka_compatible"
    supports_classification: ClassVar[bool] = True
    supports_regression: ClassVar[bool] = False
    requires_features: ClassVar[bool] = True
    weka_class_names: ClassVar[tuple[str, ...]] = ()
    """The simple names of Weka's counterparts. If there are any, the node accepts `weka_options`."""

    class_column: str | None = param(
        None,
        "Class column",
        "The column to predict.",
        names=Columns(CLASS_COLUMN_TYPES, automatic="The column with the role class", roles=(Role.CLASS,)),
    )
    columns: tuple[str, ...] | None = param(
        None,
        "Columns",
        names=Columns(SELECTABLE_FEATURE_TYPES, explicit_types=(ColumnType.DATE,), class_parameter="class_column"),
    )
    task: Literal["auto", "classification", "regression"] = param(
        "auto",
        "Predict",
        "Automatic treats a numeric column with two values, such as 0 and 1, as two classes.",
        options={"auto": "Automatic", "classification": "Classes", "regression": "Numbers"},
        advanced=True,
    )
    weka_compatible: bool = param(
        False,
        "Follow Weka",
        "Use Weka's rules where flowtool's defaults differ. Weka's options set this.",
        advanced=True,
    )

    @classmethod
    def expand_weka_options(cls, text: str, values: Mapping[str, Any]) -> Mapping[str, Any]:
        if not cls.weka_class_names:
            return super().expand_weka_options(text, values)
        tokens, class_name = tokenize_options(text), cls.weka_class_names[0]
        if tokens and get_simple_class_name(tokens[0]) in cls.weka_class_names:
            class_name = get_simple_class_name(tokens.pop(0))
        return {"weka_compatible": True, **cls.translate_weka_options(class_name, tokens)}

    @classmethod
    def translate_weka_options(cls, class_name: str, tokens: Sequence[str]) -> dict[str, Any]:
        """Return the parameters for the option `tokens` of `class_name`, with Weka's defaults for omitted flags."""
        cls.parse_weka_options(class_name, tokens)
        return {}

    @staticmethod
    def parse_weka_options(
        class_name: str, tokens: Sequence[str], value_flags: str = "", boolean_flags: str = ""
    ) -> WekaOptions:
        """Parse `tokens`, also accepting the flags that all of Weka's classifiers have and that change no result."""
        return WekaOptions(class_name, tokens, f"{value_flags} -batch-size -num-decimal-places", boolean_flags)

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> SupervisedPredictor:
        """Fit `training_set`, which has a positive total weight. In a fold, it may have only one class."""
        raise NotImplementedError

    def reproduces_weka(self) -> bool:
        """Return whether `weka_compatible` gives exactly Weka's model."""
        return True

    def updates_incrementally(self) -> bool:
        """Return whether `learn.incremental_naive_bayes` gives this learner's predictions on a stream."""
        return False

    def get_caption(self) -> str:
        return self.class_column or ""

    def run(self, ctx: Context, data: Table) -> LearnerResult:
        training_set, columns, class_column = self._encode_table(ctx, data)
        check_training_set(ctx, training_set, columns, class_column, len(data))
        if self.weka_compatible and not self.reproduces_weka():
            ctx.note(tr("This learner has Weka's settings but another implementation, so its results differ a little."))
        model = self._fit_training_set(ctx, data, training_set, columns, class_column)
        all_predictions = model.compute_predictions(data, ctx.tick)
        model = model.with_prediction_histogram(all_predictions, data.weights)
        predictions = data.split_array_by_block(all_predictions)
        output = prep.restore_original_values(data)
        class_name = model.class_column.name
        if not output.schema.has_column(class_name, data.schema[class_name].type):
            output = data  # a filter made the class, for example by binning, and the output must keep it
        return LearnerResult(model.add_prediction_columns(output, predictions), model)

    def fit_model(self, ctx: Context, table: Table) -> SupervisedModel:
        """Fit a model without predicting the rows of `table`, and without the warnings about its classes."""
        return self._fit_training_set(ctx, table, *self._encode_table(ctx, table))

    def _encode_table(self, ctx: Context, table: Table) -> tuple[TrainingSet, list[Column], Column]:
        """Return the training set, its feature columns and its class column."""
        class_column = self._resolve_class_column(table)
        columns, exclusion_note = select_predictive_columns(
            table, self.columns, class_column.name, self.weka_compatible
        )
        if not self.requires_features:
            columns, exclusion_note = [], ""
        elif not columns:
            message = f"{tr('There is no column to predict from.')} {exclusion_note}".strip()
            raise FlowtoolError(message, fixes=[Fix(tr("Choose columns"), focus="columns")])
        ctx.note(exclusion_note)
        numeric_columns = [c for c in (*columns, table.schema[class_column.name]) if c.type == ColumnType.NUMERIC]
        compute_stats_requiring_finite(table, numeric_columns)
        training_set = build_training_set(table, columns, class_column, ctx.tick)
        if not training_set.weights.any():
            message = tr(
                "No row with a weight above 0 has a value in the class column {column}.",
                column=quote_value(class_column.name),
            )
            raise FlowtoolError(message, fixes=[Fix(tr("Choose the class column"), focus="class_column")])
        if not self.weka_compatible and (mean_weight := training_set.weights.mean()) < 1:
            # Smoothing and penalties are measured in rows, and would swamp weights that are fractions of a total.
            training_set = replace(training_set, weights=training_set.weights / mean_weight)
        return training_set, [column.to_base_column() for column in columns], class_column

    def _fit_training_set(
        self, ctx: Context, table: Table, training_set: TrainingSet, columns: Sequence[Column], class_column: Column
    ) -> SupervisedModel:
        task = "classification" if class_column.labels else "regression"
        params = self.get_params_without_postprocessing() | {"class_column": class_column.name, "task": task}
        return SupervisedModel.from_training_table(
            table,
            columns,
            class_column=class_column,
            training_table=table,
            predictor=self.fit_predictor(ctx, training_set),
            estimator_spec=EstimatorSpec(self.info.type, params),
        )

    def _resolve_class_column(self, table: Table) -> Column:
        """Return the model's class column: nominal for classification, numeric for regression."""
        is_regression = self.task == "regression" or not self.supports_classification
        column = find_class_column(table, self.class_column, suggests_numbers=is_regression)
        if is_class_transformed(table, column.name):
            table = prep.restore_original_values(table)
            column = table.schema[column.name]
        labels, is_classification = column.labels, column.type == ColumnType.NOMINAL
        if not is_classification and self.task != "regression" and self.supports_classification:
            labels = factorize_classes(table, column)[1]
            if self.supports_regression:
                has_classes = len(labels) == 2 and not self.weka_compatible
            else:
                has_classes = len(labels) <= _MAX_INFERRED_CLASS_COUNT
            is_classification = self.task == "classification" or has_classes
        message_args = {"learner": tr(self.info.title), "column": quote_value(column.name)}
        if is_classification and is_regression:
            message = tr(
                "{learner} predicts numbers here, but {column} holds categories. Choose a numeric column, or a "
                "learner such as Logistic Regression.",
                **message_args,
            )
        elif not is_classification and (self.task == "classification" or not self.supports_regression):
            message = (
                tr("{learner} cannot predict classes. Use a learner such as Logistic Regression.", **message_args)
                if self.supports_regression
                else tr(
                    "{learner} predicts classes, but {column} holds numbers. Discretize it, or use a learner such "
                    "as Linear Regression.",
                    **message_args,
                )
            )
        elif is_classification and len(labels) > MAX_CLASS_COUNT:
            message = tr(
                "The class column {column} has {count} classes, but the limit is {maximum}.",
                column=quote_value(column.name),
                count=format_number(len(labels)),
                maximum=format_number(MAX_CLASS_COUNT),
            )
        elif is_classification and labels:
            return Column(column.name, ColumnType.NOMINAL, labels, Role.CLASS)
        elif is_classification:
            message = tr("The class column {column} is empty.", column=quote_value(column.name))
        else:
            return Column(column.name, ColumnType.NUMERIC, role=Role.CLASS)
        raise FlowtoolError(message, fixes=[Fix(tr("Choose the class column"), focus="class_column")])
