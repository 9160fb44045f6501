import colorsys
from itertools import combinations

import numpy as np
import pytest

from flowtool.charts.style import get_group_color

# Machado, Oliveira and Fernandes (2009), at full severity, in linear RGB.
VISION_MATRICES = {
    "normal": np.eye(3),
    "protanopia": [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]],
    "deuteranopia": [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
    "tritanopia": [[1.2555, -0.0767, -0.1788], [-0.0784, 0.9308, 0.1476], [0.0047, 0.6914, 0.3039]],
}
RGB_TO_LMS = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]])
LMS_TO_OKLAB = np.array([[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])
COLORS = np.array([[*bytes.fromhex(get_group_color(group)[1:])] for group in range(12)]) / 255


@pytest.mark.parametrize("vision", VISION_MATRICES)
def test_cluster_colors_are_distinct(vision):
    linear = np.where(COLORS <= 0.04045, COLORS / 12.92, ((COLORS + 0.055) / 1.055) ** 2.4)
    oklab = np.cbrt(np.clip(linear @ np.transpose(VISION_MATRICES[vision]), 0, 1) @ RGB_TO_LMS.T) @ LMS_TO_OKLAB.T
    assert min(np.linalg.norm(first - second) for first, second in combinations(oklab, 2)) > 0.065


def test_only_one_of_the_first_eight_colors_is_blue():
    assert sum(185 < 360 * colorsys.rgb_to_hsv(*color)[0] < 255 for color in COLORS[:8]) == 1
