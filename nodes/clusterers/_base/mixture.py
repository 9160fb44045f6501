"""The parameter and the report lines that the nodes which fit a mixture share."""

from typing import Any

from flowtool import cluster
from flowtool.engine import param
from flowtool.language import tr
from flowtool.utils.formatting import format_compact_number


def make_min_deviation_param() -> Any:
    help = "Keeps a cluster from shrinking onto one value."
    return param(1e-6, "Minimum standard deviation", help, ge=1e-100, le=1e100, advanced=True)


def describe_mixture(fit: cluster.MixtureFit) -> tuple[tuple[str, ...], dict[str, float | tuple[float, ...]]]:
    """Return the report lines and the metrics of `fit`."""
    priors = tuple(fit.mixture.priors.tolist())
    details = (
        tr("Log-likelihood, mean per row: {value}", value=format_compact_number(fit.log_likelihood)),
        tr("BIC, lower is better: {value}", value=format_compact_number(fit.bic)),
        tr("Prior probabilities: {values}", values=", ".join(map(format_compact_number, priors))),
    )
    return details, {"log_likelihood": fit.log_likelihood, "bic": fit.bic, "priors": priors}
