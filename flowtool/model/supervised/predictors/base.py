"""The base class and the registry of supervised predictors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from flowtool.data import Column
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.learn.training_set import Features

PREDICTOR_CLASSES: dict[str, type[SupervisedPredictor]] = {}
"""The predictor classes by `kind`, which is their tag in a model file."""


@dataclass(frozen=True, eq=False)
class SupervisedPredictor(ABC):
    """The part of a model that maps features to class probabilities or to a number.

    Its fields are saved in the model file, so each must be a scalar, a `JsonFloatArray`, a `JsonLabelArray`, or a
    tuple or dataclass of those. The alias of a field is its key in the file.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            PREDICTOR_CLASSES[cls.kind] = cls

    @property
    def holds_training_rows(self) -> bool:
        """Whether the fields contain training rows, so that saving requires `include_rows`."""
        return False

    @property
    def depends_on_previous_rows(self) -> bool:
        """Whether a row's prediction depends on the rows before it, so that a table cannot be scored in blocks."""
        return False

    @abstractmethod
    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        """Return probabilities of shape (rows, classes), or numbers of shape (rows, 1) for a numeric target."""

    @abstractmethod
    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        """Return the fitted model as text, in Weka's layout where Weka has the method."""

    @abstractmethod
    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        """Return whether the fields are consistent with `Features.label_counts` and `TrainingSet.class_count`.

        Kernels do not check array shapes, so a predictor read from a file must pass this check.
        """
