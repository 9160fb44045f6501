"""Describe distinguishing features in natural language.

A column can have any name, so the default phrase only puts it beside its value: "region mostly TOWN". An
idiomatic phrase, such as "without a car", is used only for the names and patterns in `word_lists`, and
only if the name is in the language of the phrase.
"""

import re
from collections.abc import Sequence

from flowtool.data import ColumnType, normalize_nfc
from flowtool.data.value_formatting import is_year_column_name
from flowtool.language import get_language, mark_translatable, tr
from flowtool.model.profile import word_lists
from flowtool.model.profile.distinguishing_features import DIRECTIONS, DistinguishingFeature, FeatureKind

_MAX_PHRASES, _MAX_SENTENCE_LENGTH = 4, 100
_NEARLY_ALL_THRESHOLD = 0.95
_MAJORITY_THRESHOLD = 0.6


_MAGNITUDE_TEMPLATES = {
    FeatureKind.VERY_HIGH: mark_translatable("very high {column}"),
    FeatureKind.HIGH: mark_translatable("high {column}"),
    FeatureKind.MIDDLE: mark_translatable("mid-range {column}"),
    FeatureKind.LOW: mark_translatable("low {column}"),
    FeatureKind.VERY_LOW: mark_translatable("very low {column}"),
}
# Templates for a high, a middle and a low value.
_AGE_TEMPLATES = mark_translatable("older"), mark_translatable("of middling age"), mark_translatable("younger")
_DATE_TEMPLATES = (
    mark_translatable("later {column}"),
    mark_translatable("mid-range {column}"),
    mark_translatable("earlier {column}"),
)
_COUNT_TEMPLATES = (
    mark_translatable("more {column}"),
    mark_translatable("a middling number of {column}"),
    mark_translatable("fewer {column}"),
)
# Templates by prevalence level: nearly all rows, most rows, and more rows than overall.
_LABEL_TEMPLATES = (
    mark_translatable("{column} is {label}"),
    mark_translatable("{column} mostly {label}"),
    mark_translatable("{column} more often {label}"),
)
_FEMALE_TEMPLATES = (
    mark_translatable("female"),
    mark_translatable("mostly female"),
    mark_translatable("more often female"),
)
_MALE_TEMPLATES = mark_translatable("male"), mark_translatable("mostly male"), mark_translatable("more often male")
_IS_TEMPLATES = (
    mark_translatable("{column}"),
    mark_translatable("mostly {column}"),
    mark_translatable("more often {column}"),
)
_IS_NOT_TEMPLATES = (
    mark_translatable("not {column}"),
    mark_translatable("mostly not {column}"),
    mark_translatable("less often {column}"),
)
_NOT_YET_TEMPLATES = (
    mark_translatable("not yet {column}"),
    mark_translatable("mostly not yet {column}"),
    mark_translatable("more often not yet {column}"),
)
_WITH_TEMPLATES = (
    mark_translatable("with {column}"),
    mark_translatable("mostly with {column}"),
    mark_translatable("more often with {column}"),
)
_WITHOUT_TEMPLATES = (
    mark_translatable("without {column}"),
    mark_translatable("mostly without {column}"),
    mark_translatable("more often without {column}"),
)
_WITH_A_TEMPLATES = (
    mark_translatable("with a {column}"),
    mark_translatable("mostly with a {column}"),
    mark_translatable("more often with a {column}"),
)
_WITHOUT_A_TEMPLATES = (
    mark_translatable("without a {column}"),
    mark_translatable("mostly without a {column}"),
    mark_translatable("more often without a {column}"),
)
_MISSING_TEMPLATES = (
    mark_translatable("{column} missing"),
    mark_translatable("{column} mostly missing"),
    mark_translatable("{column} more often missing"),
)


def select_top_features(features: Sequence[DistinguishingFeature]) -> list[DistinguishingFeature]:
    """Return the strongest of the sorted `features`, using unclustered columns only if there are no others."""
    candidates = [feature for feature in features if feature.is_clustered] or features
    selected: list[DistinguishingFeature] = []
    for feature in candidates:
        is_strong = len(selected) < _MAX_PHRASES and feature.score >= candidates[0].score / 3
        if is_strong and not any(_are_redundant_numeric_features(feature, other) for other in selected):
            selected.append(feature)
    return selected


def _are_redundant_numeric_features(first: DistinguishingFeature, second: DistinguishingFeature) -> bool:
    """Return whether two numbers deviate in one direction and one's name extends the other's, as with "cash count"."""
    if first.kind not in DIRECTIONS or DIRECTIONS[first.kind] != DIRECTIONS.get(second.kind):
        return False
    first_words, second_words = (set(normalize_text(feature.column.name).split()) for feature in (first, second))
    return first_words < second_words or second_words < first_words


def describe_segment(features: Sequence[DistinguishingFeature]) -> str:
    if not (top_features := select_top_features(features)):
        return tr("Close to the average in every column")
    while len(top_features) > 2 and len(_build_sentence_from_features(top_features)) > _MAX_SENTENCE_LENGTH:
        top_features.pop()
    return _build_sentence_from_features(top_features)


def _build_sentence_from_features(top_features: list[DistinguishingFeature]) -> str:
    """Join the features' phrases in order: age, other numbers, idiomatic phrases, then other labels."""
    top_features = sorted(
        top_features,
        key=lambda feature: (
            feature.label is not None,
            normalize_text(feature.column.name) not in word_lists.AGE_COLUMN_NAMES,
            not find_idiomatic_templates(feature),
            _get_prevalence_level(feature) * bool(feature.label),
        ),
    )
    # Phrases that start with "mostly" share one occurrence of the word.
    majority_features = [
        feature
        for feature in top_features
        if feature.kind == FeatureKind.COMMON
        and _get_prevalence_level(feature) == 1
        and find_idiomatic_templates(feature)
    ]
    phrases = [
        describe_feature(feature)
        for feature in top_features
        if len(majority_features) < 2 or feature not in majority_features
    ]
    if len(majority_features) > 1:
        *other_phrases, last_phrase = sorted((describe_feature(feature, 0) for feature in majority_features), key=len)
        insert_index = sum(
            feature not in majority_features and (feature.label is None or bool(find_idiomatic_templates(feature)))
            for feature in top_features
        )
        phrases.insert(
            insert_index, tr("mostly {features} and {last}", features=", ".join(other_phrases), last=last_phrase)
        )
    text = ", ".join(phrases)
    first_word = re.split("[ ,]", text)[0]
    return text[0].upper() + text[1:] if first_word.replace("-", "").isalpha() and first_word.islower() else text


def _get_prevalence_level(feature: DistinguishingFeature) -> int:
    """Return 0 if `feature` applies to nearly all of the segment's rows, 1 if to most of them, and else 2."""
    return 0 if feature.value >= _NEARLY_ALL_THRESHOLD else 1 if feature.value >= _MAJORITY_THRESHOLD else 2


def describe_feature(feature: DistinguishingFeature, prevalence_level: int | None = None) -> str:
    words = _convert_snake_case_to_words(feature.column_title)
    name = _quote_foreign_name(feature.column_title) or words
    prevalence_level = _get_prevalence_level(feature) if prevalence_level is None else prevalence_level
    if feature.kind == FeatureKind.MISSING:
        return tr(_MISSING_TEMPLATES[prevalence_level], column=name)
    if feature.label is None:
        return describe_magnitude(feature, words, name)
    label = feature.label_title if re.fullmatch(r"[\w-]+", feature.label) else f"“{feature.label_title}”"
    if normalize_text(feature.label) == "none" and len(feature.column.labels) > 2 and is_in_current_language(words):
        with_template = _WITH_TEMPLATES[feature.value > 1 - _NEARLY_ALL_THRESHOLD]
        return tr(
            with_template if feature.kind == FeatureKind.RARE else _WITHOUT_TEMPLATES[prevalence_level], column=name
        )
    if feature.kind == FeatureKind.RARE:
        template = (
            mark_translatable("{column} rarely {label}")
            if feature.value
            else mark_translatable("{column} never {label}")
        )
        return tr(template, column=name, label=label)
    templates, name = find_idiomatic_templates(feature) or (_LABEL_TEMPLATES, name)
    return tr(templates[prevalence_level], column=name, label=label)


def is_in_current_language(name: str) -> bool:
    """Return whether a column name can be a word of a sentence. Vietnamese is recognized by its accents."""
    return name.isascii() == (get_language() == "en")


def _quote_foreign_name(name: str) -> str:
    """Return `name` in quotes if it would otherwise read as a word of a Vietnamese sentence, or else ""."""
    return "" if get_language() == "en" or is_in_current_language(name) else f"“{name}”"


def _convert_snake_case_to_words(name: str) -> str:
    """Replace the underscores in a snake_case `name` with spaces. Other names keep their spelling."""
    name = normalize_nfc(name)
    return name.replace("_", " ") if re.fullmatch(r"[^\W_]+(_[^\W_]+)+", name) else name


def split_words(name: str) -> list[str]:
    """Split `name` at spaces, underscores and the word boundaries of CamelCase."""
    return re.sub(r"_|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", normalize_nfc(name)).split()


def normalize_text(text: str) -> str:
    return " ".join(split_words(text.replace("-", " "))).casefold()


def describe_magnitude(feature: DistinguishingFeature, name: str, displayed_name: str) -> str:
    """Describe a numeric feature. `name` is matched against `word_lists`, and `displayed_name` enters the phrase."""
    template_index = (
        1
        if feature.kind == FeatureKind.MIDDLE
        else 0
        if feature.kind in (FeatureKind.HIGH, FeatureKind.VERY_HIGH)
        else 2
    )
    is_temporal = feature.column.type == ColumnType.DATE or (
        feature.is_year and is_year_column_name(feature.column.name)
    )
    if is_temporal and normalize_text(name) in word_lists.BIRTH_COLUMN_NAMES:
        return tr(_AGE_TEMPLATES[2 - template_index])
    if is_temporal:
        return tr(_DATE_TEMPLATES[template_index], column=displayed_name)
    if normalize_text(name) in word_lists.AGE_COLUMN_NAMES:
        return tr(_AGE_TEMPLATES[template_index])
    count_match = word_lists.COUNT_NAME_PATTERN.fullmatch(" ".join(split_words(name)))
    is_plural = count_match or normalize_text(name).rpartition(" ")[2] in word_lists.PLURAL_NOUNS
    if feature.is_count_like and is_plural and is_in_current_language(name):
        return tr(_COUNT_TEMPLATES[template_index], column=count_match[1] if count_match else name)
    return tr(_MAGNITUDE_TEMPLATES[feature.kind], column=displayed_name)


def find_idiomatic_templates(feature: DistinguishingFeature) -> tuple[Sequence[str], str] | None:
    """Return idiomatic templates for a sex or yes/no column and the name to insert in them, or None."""
    name = _convert_snake_case_to_words(feature.column_title)
    label = normalize_text(feature.label or "")
    labels = set(map(normalize_text, feature.column.labels[:3]))
    if (
        normalize_text(name) in word_lists.SEX_COLUMN_NAMES
        and label in word_lists.FEMALE_LABELS | word_lists.MALE_LABELS
    ):
        return _FEMALE_TEMPLATES if label in word_lists.FEMALE_LABELS else _MALE_TEMPLATES, name
    if not (len(feature.column.labels) == 2 and labels & word_lists.YES_LABELS and labels & word_lists.NO_LABELS):
        return None
    if not is_in_current_language(name):
        return None
    is_yes = label in word_lists.YES_LABELS
    has_match = word_lists.HAS_PREFIX_PATTERN.fullmatch(name)
    is_match = word_lists.IS_PREFIX_PATTERN.fullmatch(name)
    if is_match or normalize_text(name) in word_lists.STATE_ADJECTIVES:
        return _IS_TEMPLATES if is_yes else _IS_NOT_TEMPLATES, is_match[1] if is_match else name
    if past_tense_match := word_lists.PAST_TENSE_PATTERN.fullmatch(name):
        return (_IS_TEMPLATES, name) if is_yes else (_NOT_YET_TEMPLATES, past_tense_match[1])
    name = has_match[1] if has_match else name
    last_word = normalize_text(name).rpartition(" ")[2]
    if (
        last_word in word_lists.SINGULAR_NOUNS
        and normalize_text(name)[0] not in "aeiou"
        and (has_match or len(normalize_text(name).split()) <= 2)
    ):
        return _WITH_A_TEMPLATES if is_yes else _WITHOUT_A_TEMPLATES, name
    return (
        (_WITH_TEMPLATES if is_yes else _WITHOUT_TEMPLATES, name)
        if has_match or last_word in word_lists.SINGULAR_NOUNS | word_lists.PLURAL_NOUNS
        else None
    )
