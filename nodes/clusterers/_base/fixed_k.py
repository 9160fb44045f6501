"""The parameters, size limits and warnings that clusterers with a fixed K share."""

from typing import Any

lazy import numpy as np

from flowtool.engine import Context, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import format_count
from flowtool.utils.setting_names import format_setting
from flowtool.utils.typing import LabelArray
from nodes.clusterers._base.clusterer import Clusterer
lazy from flowtool.model import FeatureEncoder

_MAX_MEMBERSHIP_MATRIX_SIZE = 200_000_000
_MAX_ACCUMULATOR_SIZE = 10_000_000


def make_cluster_count_param(max_k: int = 1000, help: str = "") -> Any:
    return param(3, "Clusters", help, ge=1, le=max_k)


def make_seed_param(default: int = 10, **param_options: Any) -> Any:
    return param(default, "Random seed", "The same seed gives the same clusters.", advanced=True, **param_options)


class FixedKClusterer(Clusterer):
    k: int = make_cluster_count_param()
    seed: int = make_seed_param()

    def get_caption(self) -> str:
        return f"K = {self.k}"

    def format_settings(self) -> str:
        return tr("K {k}, distance {distance}, scale {scale}, seed {seed}", **self.get_translated_fit_params())


def check_memory_limits(
    row_count: int, k: int, encoder: FeatureEncoder, max_matrix_size: int = _MAX_MEMBERSHIP_MATRIX_SIZE
) -> None:
    """Raise FlowtoolError if a matrix of shape (`row_count`, `k`), or the per-cluster sums, would be too large."""
    if row_count * k > max_matrix_size:
        raise FlowtoolError(
            tr(
                "{rows} in {clusters} need {size} GB, as this method weighs each row against each cluster. "
                "Lower K, cluster a sample, or use K-Means.",
                rows=format_count(row_count, "row"),
                clusters=format_count(k, "cluster"),
                size=format_number(row_count * k * 8e-9, ",.1f"),
            ),
            fixes=[Fix(tr("Lower K"), focus="k")],
        )
    label_count = int(encoder.space.category_counts.sum())
    if k * (2 * len(encoder.source_indices) + label_count) > _MAX_ACCUMULATOR_SIZE:
        raise FlowtoolError(
            tr(
                "{clusters} are too many for {columns} with {labels}. Lower K, or leave out the columns with the most "
                "categories.",
                clusters=format_count(k, "cluster"),
                columns=format_count(len(encoder.columns), "column"),
                labels=format_count(sum(len(column.labels) for column in encoder.columns), "label"),
            ),
            fixes=[Fix(tr("Lower K"), focus="k")],
        )


def warn_if_fewer_clusters(ctx: Context, cluster_count: int, k: int) -> None:
    if cluster_count < k:
        ctx.warn(
            tr(
                "Found {clusters} instead of {k}: the table has too few distinct rows. Lower K.",
                clusters=format_count(cluster_count, "cluster"),
                k=k,
            )
        )


def warn_if_empty_clusters(ctx: Context, labels: LabelArray, k: int) -> None:
    if empty_count := k - int(np.count_nonzero(np.bincount(labels, minlength=k))):
        ctx.warn(tr("{empty} of the {k} clusters got no row of their own. Try a lower K.", empty=empty_count, k=k))


def warn_not_converged(ctx: Context, max_iterations: int) -> None:
    limit_text = format_number(max_iterations)
    ctx.warn(
        tr(
            "The centroids did not converge by iteration {maximum}. Raise {setting}.",
            setting=format_setting("max_iterations", mark_translatable("Maximum iterations")),
            maximum=limit_text,
        )
    )
