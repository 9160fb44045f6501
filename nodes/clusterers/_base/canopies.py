"""The parameters that the Canopy node shares with the canopy initialization of K-Means."""

from typing import Any, Protocol

from flowtool import cluster
from flowtool.engine import param


class CanopyParameters(Protocol):
    @property
    def seed(self) -> int: ...
    @property
    def canopy_candidates(self) -> int: ...
    @property
    def canopy_pruning_interval(self) -> int: ...
    @property
    def canopy_min_density(self) -> float: ...


def make_canopy_params(**only_if: object) -> tuple[Any, Any, Any, Any]:
    """Return the declarations of the radius, the candidate limit, the pruning interval and the minimum density."""
    return (
        param(
            None,
            "Canopy radius",
            "Weka's T2, in scaled units. A smaller one gives more canopies. Leave it empty to estimate it.",
            ge=0,
            only_if=only_if,
            advanced=bool(only_if),
        ),
        param(
            100,
            "Maximum canopies",
            "While there are this many, no row starts another.",
            ge=1,
            le=10_000,
            only_if=only_if,
            advanced=True,
        ),
        param(
            10_000,
            "Pruning interval",
            "Sparse canopies are dropped each time this many rows are read, and at the end.",
            ge=1,
            le=2**31 - 1,
            only_if=only_if,
            advanced=True,
        ),
        param(2.0, "Minimum density", "A canopy with fewer rows is sparse.", ge=0, only_if=only_if, advanced=True),
    )


def build_canopy_settings(node: CanopyParameters, radius: float) -> cluster.CanopySettings:
    return cluster.CanopySettings(
        radius, node.seed, node.canopy_candidates, node.canopy_pruning_interval, node.canopy_min_density
    )
