from flowtool import prep
from flowtool.data import Column, ColumnType, Table, TransformStep
from flowtool.engine import Context, Info, param
from flowtool.language import tr, tr_plural
from flowtool.utils.formatting import format_name_list
from nodes.filters._base import ColumnTransformNode, make_columns_param

_MAX_DESCRIBED_COMPONENTS = 3


class Pca(ColumnTransformNode):
    """Replace columns by their principal components: fewer columns that keep most of the variance."""

    info = Info("pca", "PCA", "Filters", "axis-arrow", ("PrincipalComponents", "principal components", "reduce"))

    columns: tuple[str, ...] | None = make_columns_param(ColumnType.NUMERIC, ColumnType.NOMINAL)
    variance: float = param(0.95, "Variance to keep", "The fraction of the total variance.", ge=0, le=1)
    center_only: bool = param(
        False, "Center only", "Do not standardize, so that columns with a larger variance have more weight."
    )

    def fit(self, ctx: Context, data: Table, columns: list[Column]) -> TransformStep:
        step = prep.PcaStep.fit(data, columns, self.variance, self.center_only, ctx.tick)
        ctx.note(
            tr(
                "Kept {fraction:.1%} of the variance in {components}.",
                fraction=sum(step.shares),
                components=tr_plural("{count:,} component", "{count:,} components", len(step.shares)),
            )
        )
        for (name, loadings), variance_ratio in zip(
            step.loadings.items(), step.shares[:_MAX_DESCRIBED_COMPONENTS], strict=False
        ):
            magnitudes = dict(
                zip((term.name for term in step.terms), (round(abs(loading), 9) for loading in loadings), strict=True)
            )
            top_terms = sorted(magnitudes, key=magnitudes.__getitem__, reverse=True)[:2]
            ctx.note(
                tr(
                    "{name}: {fraction:.1%}, with the largest loadings on {terms}.",
                    name=name,
                    fraction=variance_ratio,
                    terms=format_name_list(top_terms),
                )
            )
        return step

    def count_computed_values_per_row(self, columns: list[Column]) -> int:
        return prep.count_one_hot_columns(columns)

    def get_caption(self) -> str:
        return tr("{percent:g}% of variance", percent=self.variance * 100)
