import numpy as np
import pytest
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC

import sklearn_vnmf as sv
from sklearn_vnmf.inspection.pattern_examples import (
    compute_class_correlations,
    find_pattern_examples,
)
from sklearn_vnmf.plotting import PatternDisplay

STREAM = "pipeline"
LABELS = np.array(["$horizontal$", "vertical"] * 4)


@pytest.fixture(scope="module")
def videos():
    """Noise, with a bar in five frames at a random position. The class is its orientation."""
    rng = np.random.default_rng(0)
    videos = 0.02 * rng.random((len(LABELS), 16, 48, 48), np.float32)
    for video, label in zip(videos, LABELS, strict=True):
        start, (top, left) = rng.integers(11), rng.integers(4, 36, 2)
        height, width = (10, 2) if label == "vertical" else (2, 10)
        video[start : start + 5, top : top + height, left : left + width] = 1
    return list(videos)


@pytest.fixture(scope="module")
def bar_model(videos):
    pool = sv.ComplexCellPooling(normalize="clip")
    stream = make_pipeline(sv.SpatialDerivatives(), sv.OrientationHistogram(4), pool)
    patterns = sv.SpaceTimePatterns(6, block_offset=1, max_blocks=12)
    model = make_pipeline(make_union(stream), sv.TemporalEmbedding(patterns=patterns), SVC())
    return model.fit(videos, LABELS)


@pytest.mark.parametrize("stream", [None, STREAM])
def test_patches_show_the_planted_bar_of_their_class(stream, bar_model, videos):
    examples = find_pattern_examples(bar_model, videos, LABELS, stream, 1, 2)
    assert [row.label for row in examples] == list(LABELS[:2])
    for row in examples:
        assert row.patch_labels == [row.label] * 2
        for patch in row.patches:
            assert patch.shape == (3, 24, 24)
            height, width = np.ptp(np.nonzero(patch[1] > 0.5), axis=1)
            assert (height > width) == (row.label == "vertical")


def test_class_correlations_match_pearson(rng):
    totals, is_member = rng.random((9, 4)), np.arange(9) < 3
    roots = np.sqrt(totals / totals.sum(1, keepdims=True))
    expected = np.corrcoef(is_member, roots.T)[0, 1:]
    np.testing.assert_allclose(compute_class_correlations(totals, is_member), expected)


def test_display_has_a_panel_per_clip_and_titled_rows(bar_model, videos):
    display = PatternDisplay.from_examples(bar_model, videos[:3], LABELS[:3], n_patterns=1)
    display.figure_.canvas.draw()
    panels = display.ax_.child_axes
    assert len(panels) == 6
    assert panels[0].get_ylabel().startswith("\\$horizontal\\$\npattern ")


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (LABELS, {"stream": "motion"}, rf"one of \[None, '{STREAM}'\]"),
        (LABELS, {"n_examples": 0}, "n_examples must be"),
        (LABELS[:3], {}, "inconsistent numbers"),
        (np.zeros(len(LABELS)), {}, "at least 2 classes"),
        (np.linspace(0, 1, len(LABELS)), {}, "continuous"),
    ],
)
def test_invalid_arguments_raise(labels, options, message, bar_model, videos):
    with pytest.raises(ValueError, match=message):
        PatternDisplay.from_examples(bar_model, videos, labels, **options)
