from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from scipy.special import logit
from sklearn.pipeline import FeatureUnion, make_pipeline

import sklearn_vnmf as sv
from sklearn_vnmf.inspection import bout_attribution
from sklearn_vnmf.plotting import ExplanationDisplay

SAVED = Path(__file__).parents[1] / "saved" / "format2"
BOUT = 12, 15
BOUT_STEPS = slice(120, 150)


def make_recording(spans, seconds=30, seed=0):
    """In a region at x=40, the top right flickers during ``spans`` and the bottom left always."""
    rng, times = np.random.default_rng(seed), np.arange(10 * seconds) / 10
    video = 0.01 * rng.random((len(times), 24, 64), np.float32)
    is_active = np.any([(start <= times) & (times < end) for start, end in spans], 0)
    video[is_active, 1:6, 58:63] = rng.random((is_active.sum(), 5, 5))
    video[:, 18:23, 41:46] = rng.random((len(times), 5, 5))
    return sv.Clip(video, fps=10, region=(40, 0, 24, 24))


def make_sequence(bouts, seed=0):
    """Feature 1 is high during "dig", and feature 3 during "call"."""
    features = 0.1 * np.random.default_rng(seed).normal(size=(300, 4))
    for start, end, label in bouts:
        features[10 * start : 10 * end, {"dig": 1, "call": 3}[label]] += 1
    return sv.Clip(features, fps=10)


def compute_mean_log_odds(model, recording, column=0):
    probabilities = model.predict_proba([recording])[0].probabilities
    return logit(probabilities[BOUT_STEPS, column]).mean()


@pytest.fixture(scope="module")
def segmenter():
    def make_stream(function):
        pooling = sv.ComplexCellPooling((4, 4), threshold=0.0, normalize=False, max_frames=None)
        return make_pipeline(sv.FrameFunction(function), pooling)

    # The stream "corner" sees only the distractor.
    is_corner = np.outer(np.arange(24) > 12, np.arange(24) < 12)
    streams = [("all", make_stream(np.copy)), ("corner", make_stream(lambda x: x * is_corner))]
    features = FeatureUnion(
        [("patterns", sv.StreamPCA(FeatureUnion(streams), 6))], transformer_weights={"patterns": 3}
    )
    spans = [[(2 + i, 6 + i), (14, 17 + i), (24 - i, 27)] for i in range(3)]
    X = [make_recording(intervals, seed=seed) for seed, intervals in enumerate(spans, 1)]
    y = [[(*span, "flicker") for span in intervals] for intervals in spans]
    return make_pipeline(features, sv.BoutClassifier(n_landmarks=40, unfamiliar="background")).fit(
        X, y
    )


@pytest.fixture(scope="module")
def explanation(segmenter):
    return sv.explain(segmenter, make_recording([BOUT]), bout=BOUT)


@pytest.fixture(scope="module")
def sequence_segmenter():
    y = [[(2 + i, 8, "dig"), (6, 11 + i, "call"), (20, 24 + i, "dig")] for i in range(3)]
    X = [make_sequence(bouts, seed) for seed, bouts in enumerate(y, 1)]
    return sv.BoutClassifier(n_landmarks=60).fit(X, y)


def test_explain_bout_localizes_planted_signal(explanation):
    assert explanation.bout[:3] == (*BOUT, "flicker")
    assert explanation.streams["all"] > 5 * abs(explanation.streams["corner"])
    row, column = np.unravel_index(explanation.where.argmax(), (4, 4))
    assert row <= 1 < column
    assert explanation.heat[:, :12, 12:].sum() > 0.6 * explanation.heat.sum()
    assert explanation.heat[:, 12:, :12].sum() < 0.05 * explanation.heat.sum()
    assert BOUT[0] <= explanation.times[explanation.when.argmax()] < BOUT[1]
    np.testing.assert_allclose(explanation.times[[0, -1]], [3, 23.9], atol=0.15)
    assert (explanation.track == (40, 0, 24, 24)).all()


def test_explain_bout_matches_occlusion_of_whole_recording(segmenter, explanation, monkeypatch):
    recording = make_recording([BOUT])
    margin = compute_mean_log_odds(segmenter, recording)
    assert explanation.margin == pytest.approx(margin, abs=0.01)
    apply_streams = sv.StreamPCA._apply_streams

    def occlude_first_stream(self, chunk):
        first, second = apply_streams(self, chunk)
        return [0 * first, second]

    monkeypatch.setattr(sv.StreamPCA, "_apply_streams", occlude_first_stream)
    expected = margin - compute_mean_log_odds(segmenter, recording)
    assert explanation.streams["all"] == pytest.approx(expected, abs=0.01)


def test_explain_bout_reads_long_recording_once(segmenter, monkeypatch):
    frame_counts, compute_cells = [], sv.StreamPCA._compute_cells

    def count_frames(self, streams, chunk):
        frame_counts[-1] += len(chunk)
        return compute_cells(self, streams, chunk)

    monkeypatch.setattr(sv.StreamPCA, "_compute_cells", count_frames)
    for seconds in 30, 130:
        frame_counts.append(0)
        sv.explain(segmenter, make_recording([BOUT], seconds), BOUT)
    assert 1000 <= frame_counts[1] - frame_counts[0] < 1050


def test_explain_bout_is_independent_of_window_size(segmenter, explanation, monkeypatch):
    monkeypatch.setattr(bout_attribution, "_MAX_WINDOW_STEPS", 17)
    in_parts = sv.explain(segmenter, make_recording([BOUT]), bout=BOUT)
    assert in_parts.streams == pytest.approx(explanation.streams, abs=0.01)
    np.testing.assert_allclose(in_parts.where, explanation.where, atol=0.01)
    np.testing.assert_allclose(in_parts.when, explanation.when, atol=0.01)


def test_explain_bout_finds_feature_of_each_track(sequence_segmenter):
    recording = make_sequence([(*BOUT, "dig"), (*BOUT, "call")])
    for column, label, feature in (0, "call", 3), (1, "dig", 1):
        explanation = sv.explain(sequence_segmenter, recording, sv.Segment(*BOUT, label))
        assert explanation.patterns["stream"].argmax() == feature
        expected = compute_mean_log_odds(sequence_segmenter, recording, column)
        assert explanation.margin == pytest.approx(expected, abs=0.01)
    assert sv.explain(sequence_segmenter, recording, "dig", bout=(2, 2)).margin < 0
    background = sv.explain(sequence_segmenter, recording, bout=(2, 5))
    assert background.label is None
    assert background.margin > 0
    display = ExplanationDisplay(background).plot()
    assert "background from 2.0 to 5.0 s" in display.ax_.get_title()
    pyplot.close("all")


def test_explain_bout_excludes_unscored_and_empty_time(sequence_segmenter):
    sequence = make_sequence([(*BOUT, "dig")])
    counts = np.repeat([np.nan, 1, 0], [130, 120, 50])
    recording = sequence.with_frames(np.asarray(sequence), subject_count=counts)
    model = sequence_segmenter
    with pytest.warns(UserWarning, match="UNSCORED"):
        probabilities = model.predict_proba([recording])[0].probabilities
    expected = logit(probabilities[130:150, 1]).mean()
    assert sv.explain(model, recording, bout=BOUT).margin == pytest.approx(expected, abs=0.01)
    for bout, reason in ((2, 5), "UNSCORED"), ((27, 30), "arena is empty"):
        with pytest.raises(ValueError, match=reason):
            sv.explain(model, recording, bout=bout)


@pytest.mark.parametrize(
    ("bout", "message"),
    [
        (None, r"Pass bout=\(start, end\)"),
        ((5, 2), "0 <= start <= end"),
        (3, "one Segment"),
        ([(1, 2, "dig"), (3, 4, "dig")], "one Segment"),
        ((28, 40), "within the 30 s"),
        ((1, 2, "dance"), "label must be one of"),
        (sv.Segment(1, 2, sv.UNSCORED), "no label to explain"),
    ],
)
def test_explain_rejects_invalid_bout(bout, message, sequence_segmenter):
    with pytest.raises(ValueError, match=message):
        sv.explain(sequence_segmenter, make_sequence([]), bout=bout)


def test_explain_bout_supports_segmenter_of_version_0_2():
    model, recording = sv.load_model(SAVED / "segmenter.vnmf"), SAVED / "recording.mkv"
    display = ExplanationDisplay.from_estimator(model, recording, bout=(6.1, 8.4))
    display.figure_.canvas.draw()
    pyplot.close("all")
    explanation = display.explanation
    probabilities = model.predict_proba([recording])[0].probabilities
    assert explanation.label == "box"
    assert explanation.margin == pytest.approx(logit(probabilities[61:84, 0]).mean(), abs=0.01)
    assert list(explanation.streams) == ["posture", "motion", "boundaries", "form", "change"]
    assert {name: len(values) for name, values in explanation.patterns.items()} == {
        name: len(patterns) for name, patterns in explanation.components.items()
    }
    assert 6.1 <= explanation.times[explanation.when.argmax()] < 8.4
