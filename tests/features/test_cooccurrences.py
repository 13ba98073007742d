import numpy as np

from sklearn_vnmf._utils.linalg import normalize_l2
from sklearn_vnmf.features.cooccurrences import compute_cooccurrences, compute_lagged_cooccurrences


def test_cooccurrences_ignore_frame_order_and_detect_pairs(rng):
    stream = rng.random((6, 2, 2, 3))
    np.testing.assert_allclose(
        *(compute_cooccurrences([s]) for s in (stream, stream[::-1])), atol=1e-6
    )
    separate, joint = np.eye(2).reshape(2, 1, 1, 2), np.ones((2, 1, 1, 2))
    assert compute_cooccurrences([separate]) @ compute_cooccurrences([joint]) < 0.8


def test_focus_reduces_effect_of_static_background(rng):
    def make_scene(background):
        stream = np.tile(background, (8, 1, 1, 1))
        stream[:, 1, 1] = np.eye(4)[np.arange(8) % 4]
        return [stream]

    scenes = [make_scene(normalize_l2(rng.random((3, 3, 4)) ** 3, 2)) for _ in range(2)]
    unfocused, focused = ([compute_cooccurrences(s, f) for s in scenes] for f in (False, True))
    assert np.linalg.norm(np.subtract(*focused)) < 0.5 * np.linalg.norm(np.subtract(*unfocused))


def test_lagged_cooccurrences_match_naive_loops(rng):
    stream = normalize_l2(rng.random((7, 2, 3, 4)), 3)
    centred = (stream - stream.mean(0)).reshape(7, 6, 4)
    pairs = [np.outer(centred[t + 2, b], centred[t, b]) for t in range(5) for b in range(6)]
    left, values, right = np.linalg.svd(sum(pairs))
    expected = normalize_l2((left * values**0.3) @ right).ravel()
    np.testing.assert_allclose(compute_lagged_cooccurrences([stream], [2]), expected, atol=1e-6)


def test_lagged_cooccurrences_depend_on_order_but_not_phase_or_position():
    def describe_cycle(order, block):
        stream = np.zeros((30, 2, 2, 3))
        stream[:, block, block] = np.eye(3)[np.tile(order, 10)]
        return compute_lagged_cooccurrences([stream], [1])

    assert describe_cycle([0, 1, 2], 0) @ describe_cycle([1, 2, 0], 1) > 0.99
    assert describe_cycle([0, 1, 2], 0) @ describe_cycle([2, 1, 0], 0) < 0
