"""Suggest a short, distinct name for each segment from its distinguishing features."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, combinations, count
from typing import NamedTuple

from flowtool.data import NOISE_LABEL, normalize_nfc
from flowtool.language import tr
from flowtool.model.profile import word_lists
from flowtool.model.profile.distinguishing_features import DIRECTIONS, DistinguishingFeature, FeatureKind
from flowtool.model.profile.feature_phrases import (
    describe_magnitude,
    find_idiomatic_templates,
    is_in_current_language,
    normalize_text,
    split_words,
)
from flowtool.utils.parallel import ProgressCallback

_MAX_TRAITS = 8
_MAX_NAME_LENGTH = 40
_MIN_PREVALENCE = 0.6
"""A label can name a segment only if at least this fraction of the segment has it."""
_MIN_RELATIVE_SCORE = 0.45
"""A trait needs this fraction of the score of the segment's strongest one."""
_SECOND_TRAIT_WEIGHT = 0.5
_RELATED_TRAIT_WEIGHT = 0.3
"""Replaces `_SECOND_TRAIT_WEIGHT` if the two columns' names share a word, since the second then adds less."""
_AMBIGUITY_PENALTY = 0.5
"""Subtracted from the score of a name whose traits all hold for another segment too."""
_LENGTH_PENALTY = 0.003
"""Subtracted for each character, so that the shorter of two similar names wins."""
_CARD_NAME_LENGTH, _OVERFLOW_PENALTY = 33, 0.07
"""About this many characters fit a card's title, and each further one lowers the score by the penalty."""
_PLAIN_KINDS = {FeatureKind.VERY_HIGH: FeatureKind.HIGH, FeatureKind.VERY_LOW: FeatureKind.LOW}


class _Trait(NamedTuple):
    phrase: str
    score: float
    column_words: frozenset[str]


def suggest_segment_names(
    features: Mapping[int, Sequence[DistinguishingFeature]],
    current_names: Sequence[str],
    progress_callback: ProgressCallback,
) -> dict[int, str]:
    """Map each segment index in `features` to a name. Earlier segments have the first choice.

    No name equals another suggestion or another segment's entry in `current_names`, ignoring case.
    """
    max_shifts: dict[tuple[str, int], float] = {}
    for feature in chain.from_iterable(features.values()):
        key = feature.column.name, (direction := DIRECTIONS.get(feature.kind, 0))
        max_shifts[key] = max(max_shifts.get(key, 0), direction * (feature.value - feature.overall_value))
    traits_by_segment = {}
    for index, segment_features in features.items():
        progress_callback()
        traits_by_segment[index] = _select_naming_traits(segment_features, max_shifts)
    segment_counts = Counter(
        frozenset(trait.phrase for trait in combination)
        for traits in traits_by_segment.values()
        for size in (1, 2)
        for combination in combinations(traits, size)
    )
    owners = {_fold_name(name): index for index, name in enumerate(current_names)} | {NOISE_LABEL: -1}
    suffix_numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
    names = {}
    for index, traits in traits_by_segment.items():
        progress_callback()
        candidates = _generate_ranked_names(traits, segment_counts) or [tr("Near average")]
        name = next((name for name in candidates if owners.get(_fold_name(name), index) == index), candidates[0])
        while owners.setdefault(_fold_name(name), index) != index:
            name = f"{candidates[0]} {next(suffix_numbers[candidates[0]])}"
        names[index] = name
    return names


def _fold_name(name: str) -> str:
    return normalize_nfc(name).casefold()


def _select_naming_traits(
    features: Sequence[DistinguishingFeature], max_shifts: Mapping[tuple[str, int], float]
) -> list[_Trait]:
    """Return the traits that hold for most of the segment, strongest first, preferring clustered columns.

    `max_shifts` maps a column name and a direction to the largest difference of a segment's mean from the overall one.
    """
    usable = [
        feature
        for feature in features
        if feature.kind not in (FeatureKind.COMMON, FeatureKind.RARE, FeatureKind.MISSING)
        or (feature.kind != FeatureKind.RARE and feature.value >= _MIN_PREVALENCE)
    ]
    usable = [feature for feature in usable if feature.is_clustered] or usable
    traits: dict[str, _Trait] = {}
    for feature in usable:
        if len(traits) < _MAX_TRAITS and feature.score >= _MIN_RELATIVE_SCORE * usable[0].score:
            phrase, words = _format_trait(feature), frozenset(normalize_text(feature.column_title).split())
            score = feature.score
            # "High income" would mislead as a name if another segment's income were much higher.
            if max_shift := max_shifts[feature.column.name, DIRECTIONS.get(feature.kind, 0)]:
                score *= (abs(feature.value - feature.overall_value) / max_shift) ** 0.5
            traits.setdefault(_fold_name(phrase), _Trait(phrase, score, words))
    return sorted(traits.values(), key=lambda trait: -round(trait.score, 9))


def _generate_ranked_names(traits: Sequence[_Trait], segment_counts: Mapping[frozenset[str], int]) -> list[str]:
    """Return the names made of one or two of `traits`, best first.

    `segment_counts` holds the number of segments that have each set of phrases.
    """
    scores = {}
    for first, *others in (*combinations(traits, 1), *combinations(traits, 2)):
        phrases = [trait.phrase for trait in (first, *others)]
        name = ", ".join(phrases)
        if not others or len(name) <= _MAX_NAME_LENGTH:
            score = first.score + sum(
                trait.score
                * (_RELATED_TRAIT_WEIGHT if trait.column_words & first.column_words else _SECOND_TRAIT_WEIGHT)
                for trait in others
            )
            score -= _LENGTH_PENALTY * len(name) + _OVERFLOW_PENALTY * max(0, len(name) - _CARD_NAME_LENGTH)
            scores[name[0].upper() + name[1:]] = score - _AMBIGUITY_PENALTY * (segment_counts[frozenset(phrases)] > 1)
    return sorted(scores, key=lambda name: -round(scores[name], 9))


def _format_trait(feature: DistinguishingFeature) -> str:
    column = _humanize_column_name(feature.column_title)
    if feature.kind == FeatureKind.MISSING:
        return tr("{column} missing", column=column)
    if feature.label is None:
        return describe_magnitude(replace(feature, kind=_PLAIN_KINDS.get(feature.kind, feature.kind)), column, column)
    label = normalize_text(feature.label)
    if idiom := find_idiomatic_templates(replace(feature, column_title=column)):
        return tr(idiom[0][0], column=idiom[1])
    labels = set(map(normalize_text, feature.column.labels[:4]))
    if label in ("no", "none") or (labels & word_lists.YES_LABELS and labels & word_lists.NO_LABELS):
        if not is_in_current_language(column):
            return f"{column} = {feature.label_title}"
        if label in word_lists.NO_LABELS:
            return tr("no {column}", column=column)
        if label in word_lists.YES_LABELS:
            return column
    # A number, a code or a generic word says nothing without its column.
    is_self_explanatory = re.fullmatch(r"[^\W\d]{2}[^\d]{2,}", label) and label not in word_lists.GENERIC_LABELS
    label_text = feature.label_title.replace("_", " ")
    return label_text if is_self_explanatory and feature.label.strip() else f"{column} {label_text}".strip()


def _humanize_column_name(name: str) -> str:
    """Return `name` as lowercase words without a trailing unit in parentheses. Abbreviations keep their case."""
    words = split_words(re.sub(r"(?<=\w) *\([^()]*\)$", "", name))
    is_uppercase_phrase = name.isupper() and max(map(len, words), default=0) > 4
    return " ".join(word.lower() if word.istitle() or is_uppercase_phrase else word for word in words) or f"“{name}”"
