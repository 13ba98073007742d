import numpy as np

from tests.segmentation.planted import make_planted_sequence, make_small_classifier


def test_stride_interpolates_between_exact_scores():
    y = [[(2 + offset, 6 + offset, "a")] for offset in range(3)]
    X = [make_planted_sequence(timeline, 12, seed) for seed, timeline in enumerate(y)]
    classifier = make_small_classifier().fit(X, y)
    (context,) = classifier.context_.transform(X[:1])
    steps = np.r_[4:50, 70:119]
    (exact,) = classifier.scorer_.predict(context, steps)
    (coarse,) = classifier.scorer_.set_params(stride=3).predict(context, steps)
    is_knot = (steps % 3 == 0) | np.isin(steps, [4, 49, 70, 118])
    for exact_field, coarse_field in zip(exact, coarse, strict=True):
        np.testing.assert_allclose(coarse_field[is_knot], exact_field[is_knot], atol=1e-3)
    np.testing.assert_allclose(np.exp(coarse.log_probabilities).sum(1), 1, atol=1e-5)
    assert np.abs(coarse.memberships - exact.memberships).mean() < 0.05
