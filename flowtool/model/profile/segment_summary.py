"""What a card shows of one segment."""

import re
from dataclasses import dataclass

from flowtool.data.value_formatting import format_percent
from flowtool.language import tr
from flowtool.model.profile.decision_rules import DecisionRule
from flowtool.model.profile.distinguishing_features import DistinguishingFeature
from flowtool.model.profile.feature_phrases import describe_segment
from flowtool.model.profile.measures import SegmentOutcome, SegmentTotal
from flowtool.model.profile.representatives import RepresentativeRow
from flowtool.utils.formatting import format_count

_DEFAULT_NAME_PATTERN = re.compile(r"(cluster)?\d+")


@dataclass(frozen=True)
class SegmentSummary:
    index: int
    name: str
    is_noise: bool
    rows: int
    weight: float
    proportion: float
    """The segment's fraction of the total weight of all rows that have a segment."""
    features: tuple[DistinguishingFeature, ...]
    """The features that distinguish the segment, strongest first."""
    representative: RepresentativeRow | None
    rules: tuple[DecisionRule, ...]
    suggested_name: str
    """A name made of the segment's traits, which no other segment has or is offered. Empty for noise."""
    outcome: SegmentOutcome | None
    total: SegmentTotal | None

    @property
    def suggested_name_if_unnamed(self) -> str:
        """`suggested_name` while the segment has only a number for a name, and otherwise an empty string."""
        return self.suggested_name if _DEFAULT_NAME_PATTERN.fullmatch(self.name) else ""

    @property
    def measures(self) -> list[SegmentOutcome | SegmentTotal]:
        return [measure for measure in (self.outcome, self.total) if measure]

    @property
    def card_features(self) -> list[DistinguishingFeature]:
        """`features` without the one that would repeat `outcome`."""
        return [feature for feature in self.features if not (self.outcome and self.outcome.is_repeated_by(feature))]

    @property
    def sentence(self) -> str:
        if self.is_noise:
            return tr("Rows that fit no segment")
        return tr("All rows are in this one segment") if self.proportion == 1 else describe_segment(self.features)

    @property
    def size_text(self) -> str:
        return f"{format_count(self.rows, 'row')} · {format_percent(self.proportion)}"
