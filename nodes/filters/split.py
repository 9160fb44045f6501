from typing import NamedTuple

lazy import numpy as np

from flowtool import prep
from flowtool.data import Table
from flowtool.engine import Context, Info, Node, param
from flowtool.language import format_number, tr
from flowtool.utils.formatting import format_count
from nodes.filters.sample import make_stratify_param
lazy from flowtool.cluster.shuffle import make_permutation


class SplitOutputs(NamedTuple):
    train: Table
    test: Table


class TrainTestSplit(Node):
    """Divide the rows into a training set and a test set."""

    info = Info("split", "Split", "Row Filters", "call-split", ("TrainTestSplitMaker", "holdout", "RemovePercentage"))

    percent: float = param(66.0, "Percent for training", ge=0, le=100)
    shuffle: bool = param(True, "Choose at random", "Otherwise the first rows are for training.")
    stratify: str | None = make_stratify_param(only_if={"shuffle": True, "as_weka": False})
    as_weka: bool = param(
        False,
        "Shuffle as Weka does",
        "Gives the rows of Weka's TrainTestSplitMaker, in its order.",
        advanced=True,
        only_if={"shuffle": True},
    )
    seed: int = param(1, "Random seed", ge=0, advanced=True, only_if={"shuffle": True})

    def run(self, ctx: Context, data: Table) -> SplitOutputs:
        train_count = prep.compute_sample_size(len(data), self.percent)
        is_train = np.zeros(len(data), bool)
        report = ctx.note if 0 < train_count < len(data) else ctx.warn
        report(
            tr(
                "{rows} for training and {test_count} for testing.",
                rows=format_count(train_count, "row"),
                test_count=format_number(len(data) - train_count),
            )
        )
        if self.shuffle and self.as_weka:
            order = make_permutation(len(data), self.seed, ctx.tick)
            return SplitOutputs(data.take(order[:train_count], ctx.tick), data.take(order[train_count:], ctx.tick))
        is_train[
            prep.sample_row_indices(data, train_count, self.seed, self.stratify) if self.shuffle else slice(train_count)
        ] = True
        return SplitOutputs(data.keep(is_train, ctx.tick), data.keep(~is_train, ctx.tick))

    def selects_population(self) -> bool:
        return True

    def get_caption(self) -> str:
        return tr("{percent}% to train", percent=f"{self.percent:g}")
