from flowtool.data import Table
from flowtool.engine import Context, Info, Node, param
lazy from flowtool.cluster.shuffle import make_permutation


class ShuffleRows(Node):
    """Put the rows in a random order."""

    info = Info("shuffle", "Shuffle", "Row Filters", "shuffle-variant", ("Randomize", "random order"))

    seed: int = param(42, "Random seed", "A seed gives the same order as in Weka.")

    def run(self, ctx: Context, data: Table) -> Table:
        return data.take(make_permutation(len(data), self.seed, ctx.tick), ctx.tick)

    def selects_population(self) -> bool:
        return True
