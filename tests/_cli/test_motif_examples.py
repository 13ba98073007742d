import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

from sklearn_vnmf import UNSCORED, Clip, Segment
from sklearn_vnmf._cli.motif_examples import Bout, render_example, select_examples
from sklearn_vnmf._cli.motif_report import _describe_kinematics, count_transitions


def test_examples_are_typical_and_from_different_recordings():
    specifications = (0, 2, 0.9), (0, 2, 0.8), (0, 0.2, 1.0), (1, 2, 0.5), (1, 2, 0.6)
    bouts = [Bout(index, Segment(0, end, "a", score)) for index, end, score in specifications]
    assert select_examples(bouts, 3) == [bouts[0], bouts[4], bouts[1]]


@pytest.mark.parametrize("region", [None, (20, 10, 170, 80)])
def test_example_shows_the_subject_travel_in_real_time(region):
    frames, lefts = np.zeros((60, 100, 200), np.uint8), 30 + 2 * np.arange(60)
    for frame, left in zip(frames, lefts, strict=True):
        frame[40:50, left : left + 10] = 255
    clip = Clip(frames, fps=10, region=region)
    track = np.column_stack(np.broadcast_arrays(lefts - 10.0, 30, 30, 30))
    cropped = clip.with_frames(np.asarray(clip), track=track)

    animation = Image.open(io.BytesIO(render_example(clip, cropped, Segment(1, 3, "a"))))
    centres, milliseconds = [], 0
    for image in ImageSequence.Iterator(animation):
        blue = np.asarray(image.convert("RGB"))[..., 2]
        centres.append(np.argwhere(blue > 128).mean(0) / blue.shape)
        milliseconds += image.info["duration"]
    assert milliseconds == 1900 + 400
    expected_x = 0.5 + np.linspace(-19, 19, 20) / (30 + 38)
    np.testing.assert_allclose(centres, np.column_stack([[0.5] * 20, expected_x]), atol=0.03)


def test_aligned_example_starts_with_the_head_up():
    frames = np.zeros((1, 100, 100), np.uint8)
    frames[0, 45:55, 65:75] = 255  # The head, to the right of the centre.
    clip = Clip(frames, fps=10)
    cropped = clip.with_frames(frames, track=np.array([[20.0, 20, 60, 60]]), angles=np.array([90]))
    image = np.asarray(Image.open(io.BytesIO(render_example(clip, cropped, Segment(0, 0.1, "a")))))
    centre = np.argwhere(image[..., 0] > 128).mean(0) / len(image)
    np.testing.assert_allclose(centre, (0.5 - 20 / 60, 0.5), atol=0.02)


def test_kinematics_are_in_body_lengths_and_degrees_per_second():
    seconds = np.arange(40) / 10
    columns = 30 * np.minimum(seconds, 2), 0, -90 * np.maximum(seconds - 2, 0), 20, 10
    poses = np.column_stack(np.broadcast_arrays(*columns))[:, None]
    clip = Clip(np.zeros((40, 4, 4)), fps=10)
    cropped = clip.with_frames(np.asarray(clip), poses=poses, angles=poses[:, 0, 2] + 90)
    timeline = [Segment(0, 2, "a"), Segment(2, 4, "b")]
    texts = _describe_kinematics([cropped], [timeline], ["a", "b"])
    assert "1.5 body lengths/s, and turns 0°/s" in texts["a"]
    assert "0.0 body lengths/s, and turns 90°/s anticlockwise" in texts["b"]


def test_transitions_do_not_cross_gaps_or_recordings():
    sequences = ["a", "b", "a", "b", None, "a", UNSCORED, "b"], ["a", "b"]
    timelines = [[Segment(i, i + 1, label) for i, label in enumerate(s)] for s in sequences]
    np.testing.assert_array_equal(count_transitions(timelines, ["a", "b"]), [[0, 3], [1, 0]])
