"""The report's methods paragraph, and the versions and parameters that reproduce an evaluation."""

import platform
from argparse import Namespace
from collections.abc import Iterable, Sequence
from html import escape
from importlib.metadata import version
from typing import Any, NamedTuple

from sklearn.pipeline import FeatureUnion, Pipeline

from .. import __version__
from .._utils.introspection import list_estimators
from ..decomposition.vnmf import VNMFPatterns
from .recording_scores import BOUT_OVERLAP, RecordingScores
from .report import blocks_to_html

_LIBRARIES = "scikit-learn", "numpy", "scipy", "numba"
#: Parameters and options that do not affect the results.
_OMITTED_PARAMETERS = {
    "memory", "n_jobs", "verbose", "quiet", "overwrite", "report", "predictions", "help",
}  # fmt: skip
_BACKGROUND_METHODS = {
    "adaptive": "adaptive background subtraction",
    "median": "subtraction of a running median background",
}


class FoldSettings(NamedTuple):
    """The settings that a fold's segmenter derived from its training data."""

    is_following: bool  #: Whether the crop follows the subject.
    frame_rate: float
    has_several_tiers: bool
    is_aligned: bool = False  #: Whether the crops are rotated to the heading.
    has_kinematics: bool = False
    subject_count: int = 0  #: The most subjects in the given tracks of a recording.


def get_fold_settings(model: Pipeline) -> FoldSettings:
    """Return the settings of a fitted pipeline of ``make_segmenter``."""
    crop, classifier = model["crop"], model["bouts"]
    return FoldSettings(
        crop.window_ is not None,
        1 / classifier.step_,
        len(classifier.tracks_) > 1,
        crop.align_,
        model["features"]["kinematics"].n_features_out_ > 0,
        max(crop.n_subjects_, default=0),
    )


def describe_version(options: Namespace) -> str:
    """Return the package version and the seed."""
    return f"sklearn-vnmf {__version__}, seed {options.random_state}"


def format_paragraph(
    model: Pipeline,
    folds: Sequence[FoldSettings],
    scores: RecordingScores,
    seed: int,
    leakage: str | None,
) -> str:
    """Describe the model, the data, the folds and the results. ``leakage`` is a clause or None."""
    sentences = [
        f"Behaviour was scored automatically with sklearn-vnmf {__version__} (random seed {seed}).",
        _describe_features(model, folds),
        _describe_classifier(model["bouts"], folds),
        _describe_validation(scores, len(folds)),
        f"In this split, {leakage}." if leakage else "",
        _describe_results(scores),
    ]
    return " ".join(filter(None, sentences))


def render_paragraph(paragraph: str) -> str:
    """Render the methods paragraph."""
    note = "Generated from this model, data and folds. Add how the videos were made and annotated."
    return f"<h2>Methods</h2><p>{note}</p><blockquote>{escape(paragraph)}</blockquote>"


def render_parameters(model: Pipeline, options: Namespace) -> str:
    """Render the versions, the seed, the command's options and the parameters of every step."""
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    option_texts = [
        name if value is True else f"{name} {value!r}"
        for key, name in options.option_names.items()
        if key not in _OMITTED_PARAMETERS
        and (value := getattr(options, key)) is not None
        and value is not False
    ]
    lines = [
        describe_version(options),
        f"Python {platform.python_version()}, {libraries}",
        f"Options: {', '.join(option_texts)}",
    ]
    table: list[tuple[Any, ...]] = [("step", "class", "parameters")]
    for path, estimator in model.get_params().items():
        if hasattr(estimator, "get_params") and (parameters := _format_parameters(estimator)):
            table.append((path.replace("__", " / "), type(estimator).__name__, parameters))
    return (
        f"<h2>Version, seed and parameters</h2>{blocks_to_html([lines])}"
        f"<details><summary>Parameters of each step</summary>{blocks_to_html([table])}</details>"
    )


def _format_parameters(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        return ""
    if isinstance(estimator, FeatureUnion):
        weights = estimator.transformer_weights
        return f"transformer_weights={weights!r}" if weights else ""
    return ", ".join(
        f"{name}={value!r}"
        for name, value in estimator.get_params(deep=False).items()
        if name not in _OMITTED_PARAMETERS and not list_estimators(value)
    )


def _join_words(words: Iterable[Any]) -> str:
    *leading, last = map(str, words)
    return f"{', '.join(leading)} and {last}" if leading else last


def _format_fold_count(count: int, folds: Sequence[FoldSettings]) -> str:
    return f" in {count} of {len(folds)} folds" if count < len(folds) else ""


def _describe_features(model: Pipeline, folds: Sequence[FoldSettings]) -> str:
    crop, features = model["crop"], dict(model["features"].transformer_list)
    frame_rates = _join_words(dict.fromkeys(f"{fold.frame_rate:.3g}" for fold in folds))
    n_following = sum(fold.is_following for fold in folds)
    region = "a window that follows it" if n_following else "the whole frame"
    if 0 < n_following < len(folds):
        region += f" (in {n_following} of {len(folds)} folds; otherwise the whole frame)"
    localization = _BACKGROUND_METHODS[crop.background]
    if any(fold.subject_count for fold in folds):
        localization = "its track"
    reduction = features["patterns"]
    stream_names = [name for name, _ in reduction.streams.transformer_list]
    n_patterns = sum(
        stage.n_components
        for stage in list_estimators(reduction.streams)
        if isinstance(stage, VNMFPatterns)
    )
    text = (
        f"Videos were analysed at {frame_rates} frames per second. The subject was located by "
        f"{localization}, and {region} was resized to {crop.size} by "
        f"{crop.size} pixels. Each frame was described by posture features from the image moments "
        f"of the silhouette, and by the pooled responses of {n_patterns} patterns learned by "
        f"vector non-negative matrix factorization (VNMF) in {len(stream_names)} streams "
        f"({_join_words(stream_names)}), each reduced by principal component analysis to at most "
        f"{reduction.n_components} components."
    )
    if n_aligned := sum(fold.is_aligned for fold in folds):
        fold_count = _format_fold_count(n_aligned, folds)
        text += f" The window was rotated to the subject's heading{fold_count}."
    if n_kinematic := sum(fold.has_kinematics for fold in folds):
        text += (
            " Egocentric kinematics (forward and sideways speed, angular velocity and elongation) "
            f"were added{_format_fold_count(n_kinematic, folds)}."
        )
    if n_kinematic and any(fold.subject_count > 1 for fold in folds):
        text += (
            " So were the distance, bearing, relative heading and approach speed of the nearest "
            "partner."
        )
    if network := features.get("network"):
        text += (
            f" Features of the pretrained network {network.model} were added at {network.fps:g} "
            "frames per second."
        )
    return text


def _describe_classifier(classifier: Any, folds: Sequence[FoldSettings]) -> str:
    has_tiers = any(fold.has_several_tiers for fold in folds)
    return (
        "Frames were scored by stacked Nyström kernel ridge regressions on the temporal context of "
        f"these features (RBF kernel, at most {classifier.n_landmarks} landmarks, relative gamma "
        f"{classifier.gamma:g}, ridge penalty {classifier.alpha:g}). Bouts were decoded with a "
        "hidden semi-Markov model"
        f"{' for each set of mutually exclusive behaviours' if has_tiers else ''}, and their "
        "confidences were calibrated by Platt scaling on out-of-fold predictions within the "
        "training data."
    )


def _describe_validation(scores: RecordingScores, n_folds: int) -> str:
    dataset = scores.dataset
    n_groups = len(set(dataset.groups))
    scheme = "leave-one-group-out" if n_folds == n_groups else f"grouped {n_folds}-fold"
    grouping = (dataset.group_description or "").partition(";")[0].replace("Grouped by:", "by")
    annotated = [row for row in scores.agreement if row["true_bouts"]]
    return (
        f"The method was evaluated on {len(dataset.clips)} recordings "
        f"({sum(scores.durations) / 60:.1f} minutes, of which {scores.confusion.sum() / 60:.1f} "
        f"were scored) with {sum(row['true_bouts'] for row in annotated)} annotated bouts "
        f"of {_join_words(row['label'] for row in annotated)}. It was tested by {scheme} "
        f"cross-validation over {n_groups} groups{f' ({grouping})' if grouping else ''}; no step "
        "was fitted on the recordings on which it was tested."
    )


def _describe_results(scores: RecordingScores) -> str:
    _, baseline_accuracy, _ = scores.compute_baseline()
    text = (
        f"Pooled over the folds, frame accuracy was {scores.accuracy:.3f} "
        f"({scores.format_interval('frame_accuracy')}; majority baseline {baseline_accuracy:.3f}), "
        f"and bout F1 at an intersection over union of {BOUT_OVERLAP} was {scores.bout_f1:.3f} "
        f"({scores.format_interval('bout_f1')}). Confidence intervals are Wilson score intervals "
        "with an effective sample size from the delete-one-group jackknife variance, and Student's "
        "t quantile. "
    )
    if scores.unscored_fraction:
        text += (
            f"The model left {scores.unscored_fraction:.1%} of the annotated time unscored, which "
            "was counted as wrong. "
        )
    return text + (
        "Calibration was assessed by the duration-weighted expected calibration error of the bout "
        "confidences, and each behaviour's total duration per recording by Bland-Altman limits of "
        "agreement and the intraclass correlation ICC(2,1) of Shrout and Fleiss (two-way random "
        "effects, absolute agreement, single measurement)."
    )
