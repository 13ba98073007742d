from itertools import combinations, pairwise

import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgb
from skimage.color import deltaE_ciede2000, rgb2lab

from sklearn_vnmf import read_video, write_labelled_video
from sklearn_vnmf.plotting import DurationDisplay, EthogramDisplay, TimelineDisplay, get_label_color


def compute_color_difference(first_label, second_label):
    lab = [rgb2lab(to_rgb(get_label_color(label))) for label in (first_label, second_label)]
    return deltaE_ciede2000(*lab)


@pytest.mark.parametrize("colors", [None, {"Rear": "tab:orange"}])
@pytest.mark.parametrize("other_labels", [[], ["dig"], list("abcdefghijkl")])
def test_label_has_same_color_in_every_display_and_video(other_labels, colors, tmp_path):
    expected = "#ff7f0e" if colors else get_label_color("rear")
    timeline = [(0, 1, "rear"), *((1, 2, label) for label in other_labels)]
    displays = [
        EthogramDisplay([], timeline, colors=colors),
        EthogramDisplay(timeline, None, colors=colors),
        TimelineDisplay(timeline, colors=colors),
        DurationDisplay([timeline], [timeline], colors=colors),
    ]
    for display in displays:  # "rear" sorts last.
        assert to_hex(display.plot().ax_.collections[-1].get_facecolor()[0]) == expected
    path = tmp_path / "output.mp4"
    write_labelled_video(path, np.zeros((1, 480, 480), np.uint8), timeline, colors=colors)
    caption_pixel = read_video(path, color=True)[0, 4, 4]
    np.testing.assert_allclose(caption_pixel, 255 * np.array(to_rgb(expected)), atol=6)


def test_get_label_color_is_never_grey():
    labels = [*range(100), *(f"{number}th" for number in range(100)), "", "走る"]
    rgb = np.array([to_rgb(get_label_color(label)) for label in labels])
    assert np.ptp(rgb, axis=1).min() > 0.25


def test_get_label_color_separates_numbered_labels():
    labels = [f"motif {number}" for number in range(25)]
    assert min(compute_color_difference(*pair) for pair in pairwise(labels)) > 20
    assert min(compute_color_difference(*pair) for pair in combinations(labels, 2)) > 4


def test_get_label_color_ignores_spelling_and_number_type():
    assert get_label_color("Groom ") == get_label_color(np.str_("groom"))
    assert get_label_color(3) == get_label_color(3.0) == get_label_color(np.int64(3))
    assert get_label_color("a") != get_label_color("A")
