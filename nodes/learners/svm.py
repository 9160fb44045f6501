from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

lazy import numpy as np

from flowtool.engine import Context, Info, param
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import format_count
from nodes.learners._base import Learner
lazy from flowtool.exchange.weka.options import WekaOptions, get_simple_class_name, tokenize_options
lazy from flowtool.learn.column_summaries import summarize_column
lazy from flowtool.learn.dense_encoding import fit_dense_inputs
lazy from flowtool.learn.svm import KernelFunction, SvmTrainer, sample_rows_by_class
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.model.supervised.predictors import SvmPredictor

_MAX_CLASS_COUNT = 50
_SMO_SCALINGS = {0: "range", 1: "standard", 2: "none"}
_LIBSVM_KERNELS = {0: "linear", 1: "poly", 2: "rbf", 3: "sigmoid"}
_LIBSVM_ONLY_FLAGS = {"-S", "-D", "-G", "-R", "-E", "-Z", "-B", "-H", "-J", "-seed", "-model"}


class SupportVectorMachine(Learner):
    """Predict classes by the boundary that separates them with the widest margin, or predict numbers."""

    info = Info("svm", "SVM", "Learners", "vector-line", ("SMO", "LibSVM", "SMOreg", "support vector machine"))
    supports_regression = True
    weka_class_names = "SMO", "LibSVM"

    kernel: Literal["rbf", "linear", "poly", "sigmoid"] = param(
        "rbf",
        "Kernel",
        "Linear gives a flat boundary with readable weights. The others can curve.",
        options={"rbf": "Radial (RBF)", "linear": "Linear", "poly": "Polynomial", "sigmoid": "Sigmoid"},
    )
    cost: float = param(1.0, "Cost", "The penalty C on errors. More fits the training rows closer.", ge=1e-9, le=1e9)
    gamma: float | None = param(
        None,
        "Gamma",
        "More gives a more detailed boundary. If empty, 1 divided by the number of inputs.",
        ge=1e-12,
        le=1e6,
        only_if={"kernel": ("rbf", "poly", "sigmoid")},
    )
    degree: int = param(3, "Degree", ge=1, le=10, only_if={"kernel": "poly"})
    offset: float = param(
        1.0, "Kernel offset", "The constant that is added to the product.", only_if={"kernel": ("poly", "sigmoid")}
    )
    scale: Literal["standard", "range", "none"] = param(
        "standard",
        "Scale numbers",
        options={"standard": "Z-score", "range": "0 to 1", "none": "Not at all"},
        advanced=True,
    )
    calibrate: bool = param(
        True, "Calibrate probabilities", "Fit them to held-out rows, which takes about twice as long.", advanced=True
    )
    epsilon: float = param(
        0.1,
        "Tolerated error",
        "For numbers: the error that costs nothing, in standard deviations.",
        ge=0,
        advanced=True,
    )
    sample_size: int | None = param(
        10_000,
        "Most training rows",
        "A curved boundary is fitted to a sample of this size, since its time grows with the square of the rows.",
        ge=100,
        only_if={"kernel": ("rbf", "poly", "sigmoid")},
        advanced=True,
    )

    @classmethod
    def translate_weka_options(cls, class_name: str, tokens: Sequence[str]) -> dict[str, Any]:
        has_kernel_number = any(flag == "-K" and value.isdecimal() for flag, value in pairwise(tokens))
        if class_name == "LibSVM" or has_kernel_number or _LIBSVM_ONLY_FLAGS.intersection(tokens):
            return cls._translate_libsvm_options(tokens)
        options = cls.parse_weka_options(class_name, tokens, "-C -N -L -P -V -W -K -calibrator", "-M -no-checks")
        kernel_name, *kernel_tokens = tokenize_options(options.get_string("-K")) or ["PolyKernel"]
        if get_simple_class_name(kernel_name) == "RBFKernel":
            kernel = {"kernel": "rbf", "gamma": WekaOptions("RBFKernel", kernel_tokens, "-G -C").get_float("-G", 0.01)}
        elif get_simple_class_name(kernel_name) == "PolyKernel":
            polynomial = WekaOptions("PolyKernel", kernel_tokens, "-E -C", "-L")
            if not (degree := polynomial.get_float("-E", 1.0)).is_integer():
                polynomial.reject("-E")
            kernel = {"kernel": "linear" if degree == 1 else "poly", "gamma": 1.0, "degree": int(degree)}
            kernel["offset"] = float("-L" in polynomial)
        else:
            options.reject("-K")
        return kernel | {
            "cost": options.get_float("-C", 1),
            "scale": _SMO_SCALINGS.get(options.get_int("-N", 0)) or options.reject("-N"),
            "calibrate": "-M" in options,
            "sample_size": None,
        }

    @classmethod
    def _translate_libsvm_options(cls, tokens: Sequence[str]) -> dict[str, Any]:
        options = cls.parse_weka_options("LibSVM", tokens, "-S -K -D -G -R -N -M -C -E -P -seed -model", "-Z -B -H")
        if options.get_int("-S", 0) not in (0, 3):
            options.reject("-S")
        return {
            "kernel": _LIBSVM_KERNELS.get(options.get_int("-K", 2)) or options.reject("-K"),
            "cost": options.get_float("-C", 1),
            "gamma": options.get_float("-G", 0) or None,
            "degree": options.get_int("-D", 3),
            "offset": options.get_float("-R", 0),
            "scale": "range" if "-Z" in options else "none",
            "calibrate": "-B" in options,
            "epsilon": options.get_float("-P", 0.1),
            "sample_size": None,
        }

    def reproduces_weka(self) -> bool:
        return False

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> SvmPredictor:
        if training_set.class_count > _MAX_CLASS_COUNT:
            raise FlowtoolError(
                tr("An SVM takes at most {maximum} classes. Use another learner.", maximum=_MAX_CLASS_COUNT)
            )
        inputs = fit_dense_inputs(training_set, self.scale, ctx.tick)
        if not training_set.weights.all():
            training_set = training_set.take_rows(np.flatnonzero(training_set.weights))
        if self.kernel != "linear" and self.sample_size and len(training_set.weights) > self.sample_size:
            training_set = sample_rows_by_class(training_set, self.sample_size)
            ctx.note(tr("Fitted to a sample of {rows}.", rows=format_count(len(training_set.weights), "row")))
        kernel = KernelFunction(self.kernel, self.gamma or 1 / len(inputs), self.degree, self.offset)
        trainer = SvmTrainer(training_set, inputs, kernel, self.cost, ctx.tick)
        if training_set.class_count:
            machines = trainer.fit_classifier(self.calibrate)
        else:
            target = summarize_column(training_set.targets, 0, training_set.weights)
            machines = trainer.fit_regressor(self.epsilon, target.fill_value, target.deviation or 1)
        return SvmPredictor(inputs, kernel, training_set.class_count, *machines)
