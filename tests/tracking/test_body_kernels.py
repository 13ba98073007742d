from itertools import product

import numpy as np
import pytest
from scipy import ndimage
from skimage.draw import ellipse
from skimage.measure import regionprops

from sklearn_vnmf.tracking.body_detection import BodyDetector
from sklearn_vnmf.tracking.body_kernels import ANGLE, AREA, LENGTH, WIDTH, decode_signs
from sklearn_vnmf.tracking.body_model import Background, BodyModel

from ..helpers import make_texture

SHAPE, FLOOR_LEVEL, BODY_LEVEL = (60, 80), 200, 40
MODEL = BodyModel(200, 200, 10, FLOOR_LEVEL - BODY_LEVEL, BODY_LEVEL, np.nan)


def make_detector(image=FLOOR_LEVEL, n_subjects=1):
    return BodyDetector(Background(np.full(SHAPE, image, np.float32), 1.0), MODEL, n_subjects)


def draw_bodies(*poses):
    frame = np.full(SHAPE, FLOOR_LEVEL, np.uint8)
    for x, y, angle in poses:
        frame[ellipse(y, x, 5, 13, SHAPE, -angle)] = BODY_LEVEL
    return frame


@pytest.mark.parametrize("seed", range(5))
def test_decode_signs_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    scores, couplings = rng.normal(size=8), rng.normal(size=7)
    paths = np.array(list(product((-1.0, 1.0), repeat=8)))
    totals = paths @ scores + (paths[:, 1:] * paths[:, :-1]) @ couplings
    np.testing.assert_array_equal(decode_signs(scores, couplings), paths[totals.argmax()])


@pytest.mark.parametrize("pose", [(40, 30, 0.0), (25.3, 33.6, 0.7), (6, 4, -1.2)])
def test_detect_matches_dense_filter_and_regionprops(pose):
    frame = draw_bodies(pose)
    (body,) = make_detector().detect(frame, 1.0)
    density = ndimage.uniform_filter(1.0 * (frame == BODY_LEVEL), 5, mode="constant")
    weights = np.clip(2 * (density / 0.4 - 1), 0, 1)
    (region,) = regionprops((weights > 1e-9).astype(int), weights)
    np.testing.assert_allclose(body[:2], region.centroid_weighted[::-1], atol=1e-3)
    assert body[AREA] == pytest.approx(weights.sum(), rel=1e-4)


def test_detect_excludes_tail_and_shadow():
    frame = draw_bodies((40, 30, 0.0))
    frame[30, 2:28] = BODY_LEVEL
    frame[35:44, 30:50] = 0.75 * FLOOR_LEVEL
    (body,) = make_detector().detect(frame, 1.0)
    np.testing.assert_allclose(body[:2], (40, 30), atol=0.6)
    np.testing.assert_allclose(body[[ANGLE, LENGTH, WIDTH]], (0, 26, 10), atol=1.5)


def test_detect_joins_fragments_of_one_body():
    frame = draw_bodies((40, 30, 0.0))
    frame[:, 38:43] = FLOOR_LEVEL
    (body,) = make_detector().detect(frame, 1.0)
    np.testing.assert_allclose(body[:2], (40, 30), atol=0.1)


@pytest.mark.parametrize("offset", [(24, 0), (0, 9)], ids=["in line", "side by side"])
def test_split_evenly_separates_touching_bodies(offset):
    centres = np.array([(28, 25), np.add((28, 25), offset)])
    detector = make_detector(n_subjects=2)
    assert len(detector.detect(draw_bodies(*((x, y, 0) for x, y in centres)), 1.0)) == 1
    np.testing.assert_allclose(detector.split_evenly(0, 2)[:, :2], centres, atol=1)


def test_register_recovers_gain_and_shift():
    image = 100 + 100 * make_texture(SHAPE)
    detector = make_detector(image)
    frame = np.roll(0.6 * image, (-3, 5), (0, 1)).round().astype(np.uint8)
    detector.register(frame, 6)
    gain, mismatch = detector.register(frame)
    assert (detector.shift, mismatch) == ((-3, 5), pytest.approx(0, abs=0.03))
    assert gain == pytest.approx(1 / 0.6, rel=0.03)


def test_register_ignores_subject_on_featureless_floor():
    detector = make_detector()
    for x in range(10, 70):
        detector.register(draw_bodies((x, 30, 0.3)))
    assert detector.shift == (0, 0)
