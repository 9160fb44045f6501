"""Fuzzy search of node types by title in any language, type, alias and task."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from flowtool.engine.base import Node
from flowtool.language import list_translations, tr

_MAX_QUERY_LENGTH = 120
_MIN_SIMILARITY = 0.72
_PREFIX_MATCH_SCORE = 60
"""If any node reaches this score, approximate matches are dropped."""
_TASK_NAMES = {  # not translated
    "Clusterers": ("clustering", "phân cụm", "gom cụm"),
    "Learners": ("classification", "classifiers", "phân lớp", "phân loại"),
    "Associators": ("association rules", "luật kết hợp", "tập phổ biến", "khai thác luật"),
    "Filters": ("preprocessing", "tiền xử lý"),
}
"""What courses call the task of each category's nodes, including the synonyms that the catalog avoids."""


class SearchResult(NamedTuple):
    node_class: type[Node]
    alias: str = ""
    """The alias that matched, if any."""


def fold_case_and_accents(text: str) -> str:
    decomposed = unicodedata.normalize("NFD", text.casefold().replace("đ", "d"))
    return "".join(char for char in decomposed if not unicodedata.combining(char))


@lru_cache(maxsize=4096)
def _tokenize_name(text: str) -> tuple[str, ...]:
    """Split `text` into lowercase tokens without accents, so that "phan cum" matches "Phân cụm"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", text)
    return tuple(re.findall(r"[^\W_]+", fold_case_and_accents(spaced)))


def _matches_all_token_prefixes(query_tokens: tuple[str, ...], tokens: tuple[str, ...]) -> bool:
    return all(any(token.startswith(prefix) for token in tokens) for prefix in query_tokens)


def _score_name_match(query_tokens: tuple[str, ...], name: str) -> float:
    tokens = _tokenize_name(name)
    query, joined = "".join(query_tokens), "".join(tokens)
    suffixes = ["".join(tokens[start:]) for start in range(len(tokens))]
    if joined.startswith(query):
        return 100 if query == joined else 90 + len(query) / len(joined)  # the shorter completion first
    if query in tokens:
        return 89  # ahead of any alias
    if any(suffix.startswith(query) for suffix in suffixes) or _matches_all_token_prefixes(query_tokens, tokens):
        return 75
    if len(query) < 3:
        return 0
    if query in joined:
        return 45
    # Compare with prefixes too, since the query may be incomplete.
    candidates = {joined, *tokens, *(suffix[: len(query) + extra] for suffix in suffixes for extra in (0, 1))}
    matchers = (SequenceMatcher(None, query, candidate) for candidate in candidates)
    similarity = max((matcher.ratio() for matcher in matchers if matcher.quick_ratio() >= _MIN_SIMILARITY), default=0)
    return 50 * similarity if similarity >= _MIN_SIMILARITY else 0


def search_nodes(text: str, node_classes: Iterable[type[Node]]) -> list[SearchResult]:
    """Return the nodes that match `text`, best first. Ties keep the order of `node_classes`."""
    # Weka's full names, such as weka.clusterers.SimpleKMeans -N 5, count from their last part.
    query_tokens = _tokenize_name(re.sub(r"^\s*weka\.(?:\w+\.)*(\w*).*", r"\1", text[:_MAX_QUERY_LENGTH]))
    if not query_tokens:
        return [SearchResult(node_class) for node_class in node_classes]
    scored = []
    for node_class in node_classes:
        info = node_class.info
        title_tokens = _tokenize_name(f"{tr(info.title)} {tr(info.category)} {info.category}")
        # Another language's title counts only as a prefix, or it would add unrelated approximate matches.
        other_names = *list_translations(info.title), *_TASK_NAMES.get(info.category, ())
        prefix_matches = (
            name for name in other_names if "".join(_tokenize_name(name)).startswith("".join(query_tokens))
        )
        scores = [
            *((_PREFIX_MATCH_SCORE + 1, "") for _ in prefix_matches),
            *((_score_name_match(query_tokens, name), "") for name in {tr(info.title), info.title, info.type}),
            *((_score_name_match(query_tokens, alias) - 12, alias) for alias in info.aliases),
            (_PREFIX_MATCH_SCORE * _matches_all_token_prefixes(query_tokens, title_tokens), ""),
            (30 * _matches_all_token_prefixes(query_tokens, _tokenize_name(tr(node_class.get_description()))), ""),
        ]
        score, alias = max(scores, key=lambda pair: pair[0])
        scored.append((score, SearchResult(node_class, alias)))
    min_score = _PREFIX_MATCH_SCORE if any(score >= _PREFIX_MATCH_SCORE for score, _ in scored) else 1
    return [match for score, match in sorted(scored, key=lambda pair: -pair[0]) if score >= min_score]
