import json

import numpy as np

from flowtool import prep
from flowtool.model.encoding.transforms import rank_labels_lexicographically
from flowtool.model.serialization.json_encoder import format_json, to_json_value

LABELS = tuple(f"{'aĐ😀€Z'[number % 5]}{number * 7919 % 25_000}" for number in range(25_000))


def test_many_labels_are_ranked_in_code_point_order():
    ranks = rank_labels_lexicographically(LABELS)
    assert [LABELS[code] for code in ranks.argsort()] == sorted(LABELS)


def test_a_few_codes_are_remapped_among_many_labels():
    codes = np.array([7, -1, 3, 24_999, 7], np.int32)
    assert prep.remap_codes(codes, LABELS, (LABELS[3], LABELS[7]), 2).tolist() == [1, -1, 0, 2, 1]


def test_long_lists_and_arrays_are_formatted_across_chunks():
    matrix = np.arange(45_000).reshape(-1, 3)
    text = format_json(to_json_value({"labels": LABELS, "rows": matrix}))
    assert json.loads(text) == {"labels": list(LABELS), "rows": matrix.tolist()}
    assert text.count("\n") == len(matrix) + 4
