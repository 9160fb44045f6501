"""The base class of fitted models, and the registry of model kinds."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date
from typing import Any, ClassVar, NamedTuple, Self

from flowtool import prep
from flowtool.data import Column, Role, Table
from flowtool.data.redaction import mask_column
from flowtool.engine import register_output_type
from flowtool.errors import Fix, FlowtoolError, FlowtoolWarning, require_type
from flowtool.language import mark_translatable, tr
from flowtool.model.histograms import Histogram
from flowtool.model.pipeline import Pipeline
from flowtool.model.population_stability import DriftResult, measure_drift
from flowtool.utils.document_format import Document
from flowtool.utils.files import StrPath, make_absolute
from flowtool.utils.formatting import format_count, format_name_list
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.setting_names import format_setting
lazy from flowtool.model.mismatch import Mismatch
lazy from flowtool.model.output_column import ModelOutputColumn, ScoringRecord
lazy from flowtool.model.preprocessing import build_model_input, repartition_to_match
lazy from flowtool.model.reference_dates import parse_as_of_date
lazy from flowtool.model.serialization.model_file import serialize_pipeline, write_model_file
lazy from flowtool.model.serialization.tagged_types import make_registration_decorator, serialize_type_tag

MODEL_KINDS: dict[str, type[Model]] = {}
"""The model classes by the `kind` of their file."""
_MAX_DESCRIBED_MISMATCHES = 2


class PredictionResult(NamedTuple):
    table: Table
    warnings: list[str]

    def emit_warnings(self) -> None:
        for message in self.warnings:
            warnings.warn(message, FlowtoolWarning, stacklevel=3)


class ScoringResult(NamedTuple):
    table: Table
    warnings: list[str]
    notes: list[str]
    drift: DriftResult


@dataclass(frozen=True, eq=False, repr=False)
class Model(Pipeline, ABC):
    """A fitted model: a preprocessing pipeline, and a predictor that a subclass supplies.

    Input alignment, replay of steps, drift checks, saving and loading are inherited. A complete kind:

        class ConstantFileSchema(ModelFileSchema):
            label: str

        @register_model_kind("constant")
        @dataclass(frozen=True, eq=False, repr=False)
        class ConstantModel(Model):
            label: str

            @property
            def shape_text(self):
                return self.label

            def format_report(self):
                return f"Always predicts {self.label}."

            def add_predictions(self, table, prepared, distances, progress_callback):
                codes = store.derived(lambda block: np.zeros(len(block), np.int32), prepared.blocks)
                return table.with_column(Column("prediction", ColumnType.NOMINAL, (self.label,)), codes)

            def serialize(self):
                return {**super().serialize(), "label": self.label}

            @classmethod
            def deserialize(cls, document):
                content = ConstantFileSchema.model_validate(document)
                return cls(label=content.label, **content.build_pipeline_fields())

    Its node returns `ConstantModel.from_training_table(data, feature_columns, label="yes")`.
    """

    port_name: ClassVar[str] = "model"

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.shape_text}>"  # not translated

    @property
    @abstractmethod
    def shape_text(self) -> str:
        """A few words for the label of a link, such as "K = 4"."""

    @property
    def holds_training_rows(self) -> bool:
        """Whether `serialize` writes training rows, as for nearest neighbors. `save` then requires `include_rows`."""
        return False

    @abstractmethod
    def format_report(self) -> str:
        """Return the plain-text report of the model."""

    def redact(self) -> Self:
        """Return a copy for `format_report` only, with placeholders for `private_labels`. It must not predict."""
        changes: dict[str, Any] = {
            field.name: mask_column(value, self.private_labels)
            for field in fields(self)
            if isinstance(value := getattr(self, field.name), Column)
        }
        features = tuple(mask_column(column, self.private_labels) for column in self.feature_columns)
        return replace(self, feature_columns=features, **changes)

    def format_prediction_summary(self, table: Table) -> str:
        """Return the text that `flowtool apply` prints for `table`, a result of `apply`."""
        return format_count(len(table), "row")

    @abstractmethod
    def add_predictions(
        self, table: Table, prepared: Table, distances: bool, progress_callback: ProgressCallback
    ) -> Table:
        """Return `table` with the prediction columns appended. A kind without `distances` ignores that option.

        `prepared` holds the same rows in blocks of the same sizes, with the `feature_columns`. The blocks may be
        out of core. Match labels by text, since their codes can differ from those of the training data.
        """

    def serialize(self) -> Document:
        """Return the entries of the model file. A subclass adds its own, which may hold arrays and dataclasses."""
        return serialize_pipeline(self)

    @classmethod
    @abstractmethod
    def deserialize(cls, document: Document) -> Self:
        """Create a model from its file's `document`, by validating it with a subclass of `ModelFileSchema`."""

    def get_prediction_histogram(self) -> Histogram | None:
        """Return the training distribution of the `ModelOutputColumn` that `add_predictions` appends, if known."""
        return self.prediction_histogram

    def score(
        self,
        table: Table,
        *,
        distances: bool = False,
        prepare: bool = False,
        as_of: date | None = None,
        allow_mismatch: bool = False,
        progress_callback: ProgressCallback = ignore_progress,
    ) -> ScoringResult:
        """Return `table`, which may be raw or already preprocessed, with its predictions, its drift and messages.

        With `prepare`, the result holds the values after `steps` instead of the original values. `as_of` replaces
        the reference dates of formulas. `allow_mismatch` turns the refusal of mismatched rows into warnings.
        """
        rows = build_model_input(self, table, as_of, prepare, progress_callback)
        if not allow_mismatch:
            _reject_mismatches(rows.mismatches)
        prepared, output = rows.prepared, rows.prepared if prepare else rows.output
        if (blocks := repartition_to_match(output, prepared)) is not prepared.blocks:
            prepared = replace(prepared, blocks=blocks)
        output = self.add_predictions(output, prepared, distances, progress_callback)
        # Predictions of an earlier model come first.
        column = next((c for c in reversed(output.schema) if isinstance(c, ModelOutputColumn)), None)
        drift = measure_drift(
            self.histograms, rows.sample, self.get_prediction_histogram(), output, column, progress_callback
        )
        if column:
            record = ScoringRecord(len(output.steps), prepared.steps, drift)
            output = output.with_column_metadata(replace(column, scoring=record))
        messages = [*rows.all_warnings, drift.format_warning()]
        return ScoringResult(output, list(filter(None, messages)), rows.notes, drift)

    def predict(self, table: Table, **options: Any) -> PredictionResult:
        """Return the table and the warnings of `score`, which takes the same `options`."""
        return PredictionResult(*self.score(table, **options)[:2])

    def apply(
        self, table: Table, *, distances: bool = False, as_of: date | str | None = None, allow_mismatch: bool = False
    ) -> Table:
        """Return `table` with the prediction columns, after preprocessing its rows like the training data."""
        require_type(table, Table, "apply takes a table")  # not translated
        as_of = parse_as_of_date(as_of) if isinstance(as_of, str) else as_of
        prediction = self.predict(table, distances=distances, as_of=as_of, allow_mismatch=allow_mismatch)
        prediction.emit_warnings()
        return prediction.table

    def save(self, path: StrPath, *, include_rows: bool = False) -> None:
        """Write the model to `path`. One that holds training rows or ids is refused unless `include_rows` is set."""
        if not include_rows and (reason := self._describe_private_content()):
            setting = format_setting("include_rows", mark_translatable("Include training rows"))
            message = tr("{reason} To save it anyway, turn on {setting}.", reason=reason, setting=setting)
            raise FlowtoolError(message, fixes=[Fix(tr("Include training rows"), {"include_rows": True})])
        write_model_file(serialize_type_tag("kind", MODEL_KINDS, self) | self.serialize(), make_absolute(path))

    def _describe_private_content(self) -> str:
        if self.holds_training_rows:
            return tr("This model needs its training rows, so anyone with its file could read their values.")
        if id_names := [column.name for column in self.feature_columns if self.holds_ids(column)]:
            return tr(
                "This model uses the id {columns}, so its file would hold ids.", columns=format_name_list(id_names)
            )
        return ""

    def holds_ids(self, column: Column) -> bool:
        """Whether `column` is an id, or a copy of one such as lower(email), whose labels are mostly rare."""
        if column.role == Role.ID:
            return True
        if 2 * len(self.private_labels.get(column.name, ())) <= len(column.labels):
            return False
        source_names = prep.find_source_columns(self.steps, [column.name])
        return any(source.role == Role.ID and source.name in source_names for source in self.inputs)


def _reject_mismatches(mismatches: Sequence[Mismatch]) -> None:
    if conclusive := [mismatch for mismatch in mismatches if mismatch.is_conclusive]:
        messages = [mismatch.message for mismatch in conclusive[:_MAX_DESCRIBED_MISMATCHES]]
        if other_names := [mismatch.column_name for mismatch in conclusive[_MAX_DESCRIBED_MISMATCHES:]]:
            messages.append(tr("These columns do not match either: {columns}.", columns=format_name_list(other_names)))
        setting = format_setting("allow_mismatch", "Score mismatched rows")
        messages.append(tr("To score the rows as they are, turn on {setting}.", setting=setting))
        raise FlowtoolError(" ".join(messages), fixes=[Fix(tr("Score anyway"), {"allow_mismatch": True})])


def register_model_kind[T: Model](kind: str) -> Callable[[type[T]], type[T]]:
    """Return a class decorator that lets a `Model` subclass be saved and loaded, with `kind` as its name in files."""
    return make_registration_decorator(MODEL_KINDS, kind)


register_output_type(Model, name=mark_translatable("model"), format_text=lambda model: model.format_report())
