from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

lazy import numpy as np

from flowtool.engine import Context, Info, param
from flowtool.language import tr
from flowtool.model.parameter_limits import MAX_NEIGHBOR_COUNT
from nodes.learners._base import Learner
lazy from flowtool.exchange.weka.options import WekaOptions, get_simple_class_name, tokenize_options
lazy from flowtool.learn.column_summaries import summarize_columns
lazy from flowtool.learn.nearest_neighbors import ColumnScaling
lazy from flowtool.learn.neighbor_count_selection import MAX_EXACT_ROW_COUNT, select_neighbor_count
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.model.supervised.predictors.nearest_neighbors import NearestNeighborsPredictor

_MAX_AUTOMATIC_NEIGHBOR_COUNT = 30


class NearestNeighbors(Learner):
    """Predict the class or number of a row from the most similar training rows."""

    info = Info("knn", "Nearest Neighbors", "Learners", "vector-point", ("IBk", "kNN", "k-NN", "lazy", "classifier"))
    supports_regression = True
    weka_class_names = ("IBk",)

    k: int | None = param(
        None, "Neighbors", "If empty, half the square root of the row count, up to 30.", ge=1, le=MAX_NEIGHBOR_COUNT
    )
    weighting: Literal["equal", "inverse", "similarity"] = param(
        "equal",
        "Votes",
        "How a neighbor's vote depends on its distance.",
        options={"equal": "Equal", "inverse": "1 / distance", "similarity": "1 − distance"},
    )
    select_k: bool = param(
        False,
        "Try fewer neighbors",
        "Use the number, up to the one above, that best predicts each training row from the others.",
        advanced=True,
    )

    @classmethod
    def translate_weka_options(cls, class_name: str, tokens: Sequence[str]) -> dict[str, Any]:
        options = cls.parse_weka_options(class_name, tokens, "-K -W -A", "-I -F -X")
        options.require_default_value("-W", 0)
        search_name, *search_tokens = tokenize_options(options.get_string("-A")) or ["LinearNNSearch"]
        if get_simple_class_name(search_name) != "LinearNNSearch":
            options.reject("-A")
        search = WekaOptions("LinearNNSearch", search_tokens, "-A")
        distance_name, *distance_tokens = tokenize_options(search.get_string("-A")) or ["EuclideanDistance"]
        if get_simple_class_name(distance_name) != "EuclideanDistance":
            search.reject("-A")
        distance = WekaOptions("EuclideanDistance", distance_tokens, "-R")
        if distance.get_column_ranges() != ["#first-last"]:
            distance.reject("-R")
        weighting = "inverse" if "-I" in options else "similarity" if "-F" in options else "equal"
        return {"k": options.get_int("-K", 1), "weighting": weighting, "select_k": "-X" in options}

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> NearestNeighborsPredictor:
        if not self.weka_compatible and not training_set.weights.all():
            training_set = training_set.take_rows(np.flatnonzero(training_set.weights))
        features, summaries = training_set.features, summarize_columns(training_set, ctx.tick)
        is_nominal = features.label_counts > 0
        if self.weka_compatible:
            lows, highs = np.array([(summary.minimum, summary.maximum) for summary in summaries], float).T
            fill_values = np.full(len(summaries), np.nan)
        else:
            # Over two standard deviations, a number adds as much to the mean distance as a balanced pair of labels.
            means, deviations = np.array([(summary.fill_value, summary.deviation) for summary in summaries]).T
            lows, highs, fill_values = means - deviations, means + deviations, np.where(is_nominal, np.nan, means)
        lows, highs = np.where(is_nominal, 0, lows), np.where(is_nominal, 1, highs)
        k = self.k or min(_MAX_AUTOMATIC_NEIGHBOR_COUNT, max(1, round(features.row_count**0.5 / 2)))
        if self.select_k:
            imputed = np.where(np.isnan(features.values), fill_values[:, None], features.values)
            scaled = replace(features, values=ColumnScaling(lows, highs - lows).scale(imputed))
            k = select_neighbor_count(replace(training_set, features=scaled), k, self.weighting, ctx.tick)
            ctx.note(tr("Leave-one-out cross-validation chose {count:,} as the number of neighbors.", count=k))
            if features.row_count > MAX_EXACT_ROW_COUNT:
                ctx.note(tr("It left out only a sample of the rows."))
        return NearestNeighborsPredictor(
            k=k,
            weighting=self.weighting,
            class_count=training_set.class_count,
            widens_ranges=self.weka_compatible,
            lows=lows,
            highs=highs,
            fill_values=fill_values,
            values=features.values,
            targets=training_set.targets,
            weights=training_set.weights,
        )
