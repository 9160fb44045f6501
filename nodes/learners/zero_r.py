from flowtool.engine import Context, Info
from nodes.learners._base import Learner
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.model.supervised.predictors import ZeroRPredictor


class ZeroR(Learner):
    """Always predict the most frequent class, or the mean. Other learners must beat this baseline."""

    info = Info("zero-r", "ZeroR", "Learners", "numeric-0-box-outline", ("baseline", "majority", "dummy"))
    supports_regression = True
    requires_features = False
    weka_class_names = ("ZeroR",)

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> ZeroRPredictor:
        return ZeroRPredictor(training_set.compute_baseline_prediction())
