"""A node can be stopped while it computes scores, which take a second for a million rows."""

import numpy as np
import pytest

from flowtool.engine import Cancelled
from flowtool.evaluation.supervised.metrics import PredictionMetrics
from flowtool.utils.parallel import set_cancellation_callback


@pytest.mark.parametrize("attribute", ["auc", "accuracy", "rmse"])
def test_metric_checks_for_cancellation(attribute):
    def cancel(*_):
        raise Cancelled

    metrics = PredictionMetrics(class_count=2, targets=np.arange(2.0), weights=np.ones(2), predictions=np.eye(2))
    with set_cancellation_callback(cancel), pytest.raises(Cancelled):
        getattr(metrics, attribute)
    assert getattr(metrics, attribute) == {"auc": [1, 1], "accuracy": 1, "rmse": 0}[attribute]
