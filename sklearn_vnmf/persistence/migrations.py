"""Migrations of the estimator state that earlier versions saved.

Every estimator of this package is migrated when it is loaded, whatever the file format.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._utils.introspection import flatten_steps
from ..classification.margins import compute_logit_scale
from ..segmentation.bout_decoder import BoutDecoder
from ..segmentation.context_features import ContextFeatures
from ..segmentation.frame_scorer import FrameScorer

type State = dict[str, Any]  # An estimator's parameters and fitted attributes, by name.


class Migration(NamedTuple):
    """The changes that bring one class's saved state up to date, applied in field order."""

    #: The current name of each renamed parameter or attribute, or None if it was removed.
    renamed: Mapping[str, str | None] = {}
    #: For each parameter that was added later, the value that reproduces the earlier behaviour.
    added: Mapping[str, Any] = {}
    #: Any other change, made in place. It must leave an up-to-date state unchanged.
    convert: Callable[[State], None] | None = None


def _migrate_flow_sparsity(state: State) -> None:
    """Set ``sparsity`` to the constant that 0.1.0's pyramid used with designed patterns."""
    if "needs_track" not in state:
        state["needs_track"] = False
        if state["solver"] == "pyramid":
            is_designed = isinstance(state["patterns"], str) and state["patterns"] == "designed"
            state["sparsity"] = 0.001 if is_designed else state["sparsity"]


def _infer_channel_type(state: State) -> None:
    """Set ``channels_in_`` and ``signs_``, which 0.1.0 inferred from the channel count."""
    if "n_channels_in_" in state and "channels_in_" not in state:
        n_channels = state["n_channels_in_"]
        channel_types = {1: "grey", 2: "vector", 3: "rgb", 4: "vector derivatives"}
        state["channels_in_"] = channel_types.get(n_channels, "other")
        default_signs = "strict" if n_channels > 1 else "none"
        state["signs_"] = default_signs if state["signs"] == "auto" else state["signs"]


def _migrate_patterns(state: State) -> None:
    """Add the fitted attributes that 0.1.0 did not have."""
    _infer_channel_type(state)
    if "components_" in state:
        state.setdefault("filters_", None)


def _migrate_embedding(state: State) -> None:
    """Add no second layer and no resampling and, to a state of 0.1.0, no lags and no network."""
    if "cooccurrences_" in state:
        state.setdefault("patterns_", None)
        state.setdefault("row_rate_", None)
        state.setdefault("max_row_count_", 0)
    if "cooccurrences_" in state and "lagged_cooccurrences_" not in state:
        state["lagged_cooccurrences_"] = np.zeros((len(state["cooccurrences_"]), 0), np.float32)
        state["distance_weights_"] = np.append(state["distance_weights_"], 0.0)
        state.update(network_=None, has_still_clips_=False)


def _is_multilabel_classifier(estimator: Any) -> bool:
    """Infer from its fitted attributes whether ``estimator`` predicts several labels per sample."""
    final_step = flatten_steps(getattr(estimator, "best_estimator_", estimator))[-1]
    classes = getattr(final_step, "classes_", ())
    # A binary linear classifier has one row of coefficients, and one of two labels has two.
    has_row_per_label = len(classes) == 2 == len(np.atleast_2d(vars(final_step).get("coef_", 0)))
    return (
        getattr(final_step, "multilabel_", False) or isinstance(classes, list) or has_row_per_label
    )


def _add_logit_scale(state: State) -> None:
    """Preserve the probabilities of 0.1.0 and 0.2.0, whose logits were the unscaled margins."""
    if "estimator_" in state and "logit_scale_" not in state:
        estimator = state["estimator_"]
        state["logit_scale_"] = compute_logit_scale(estimator, _is_multilabel_classifier(estimator))
        state["temperature"] = state["temperature"] * state["logit_scale_"]


def _migrate_unfitted_temperature(state: State) -> None:
    """Apply ``_add_logit_scale`` to the unfitted clone that a calibrated ``Mirrored`` holds."""
    if "estimator_" in state and state["estimator"] is not None:
        unfitted, fitted = (flatten_steps(state[name])[-1] for name in ("estimator", "estimator_"))
        is_calibrated = hasattr(fitted, "logit_scale_") and type(unfitted) is type(fitted)
        if is_calibrated and unfitted.temperature * fitted.logit_scale_ == fitted.temperature:
            unfitted.temperature = fitted.temperature


def _add_subject_model(state: State) -> None:
    """Give a fitted ``ArenaCrop`` of 0.2.0, whose background model needs none, no subject."""
    if "window_" in state:
        state.setdefault("subject_", None)
        state.setdefault("body_length_", None)
        state.setdefault("align_", False)
        state.setdefault("n_subjects_", [])


def _split_bout_classifier(state: State) -> None:
    """Move the flat attributes of a fitted ``BoutClassifier`` of 0.2.0 into its three parts."""
    if "regressions_" not in state:
        return

    def move_attributes(estimator: Any, *names: str) -> Any:
        vars(estimator).update({name: state.pop(name) for name in names})
        return estimator

    context = ContextFeatures(state["step_"], normalize="recording")
    state["context_"] = move_attributes(context, "scales_", "median_variety_", "disparity_")
    scorer = FrameScorer(state["n_landmarks"], gamma=state["gamma"], alpha=state["alpha"])
    state["scorer_"] = move_attributes(scorer, "regressions_", "gains_", "offsets_")
    names = "median_seconds_", "log_stds_", "transitions_", "weights_"
    state["decoder_"] = move_attributes(BoutDecoder(state["step_"]), *names)
    for scale in context.scales_:
        scale["limits"] = np.array([-np.inf, np.inf], np.float32)
    for regression in scorer.regressions_:
        regression["novelty_limit"] = np.inf
    for statistics in filter(None, state["membership_statistics_"]):
        statistics["std"] = statistics.pop("spread")
        statistics["degrees_of_freedom"] = statistics.pop("freedom")
        statistics["false_discovery_rate"] = statistics.pop("level")


_RENAMED_IN_ALL_CLASSES = {"_n_columns": "n_features_out_"}
MIGRATIONS: dict[str, Migration] = {
    "ArenaCrop": Migration(
        added={"background": "median", "align": False}, convert=_add_subject_model
    ),
    "BoutClassifier": Migration(
        {
            "usual_variety_": "median_variety_",
            "spreads_": "log_stds_",
            "decoding_": "weights_",
            "usual_likeness_": "membership_statistics_",
        },
        added={"normalize": "recording", "unfamiliar": "background"},
        convert=_split_bout_classifier,
    ),
    "FigureCrop": Migration(
        added={"focus": "motion", "trim": False, "normalize": False, "align": False}
    ),
    "FrameClassifier": Migration({"_width": "n_frame_features_"}),
    "Mirrored": Migration(convert=_migrate_unfitted_temperature),
    "OpticalFlowVNMF": Migration(added={"match_patches": False}, convert=_migrate_flow_sparsity),
    "PatchPatterns": Migration(convert=_infer_channel_type),
    "Posture": Migration(added={"background": "median", "oriented": True}),
    "PretrainedFeatures": Migration(added={"view": "crop"}),
    "SNNLDS": Migration({"_width": "n_frame_features_", "_sums": "running_sums_"}),
    "SoftmaxClassifier": Migration(added={"duration_limit": None}, convert=_add_logit_scale),
    "SparseNMF": Migration({"_width": "n_frame_features_"}),
    "StreamPCA": Migration(added={"normalize": "recording"}),
    "TemporalEmbedding": Migration(
        {
            "_basis": "trajectory_basis_",
            "courses_": "trajectories_",
            "_weights": "distance_weights_",
            "_means": "mean_distances_",
            "_axes": "axes_",
            "_layouts": "stream_layouts_",
            "alignment_": None,
        },
        added={
            "lags": (),
            "centering": 1.0,
            "focus": False,
            "with_duration": False,
            "patterns": None,
            "pattern_weight": 0.6,
        },
        convert=_migrate_embedding,
    ),
    "VNMFPatterns": Migration({"_evidence": "evidence_"}, convert=_migrate_patterns),
}


def migrate_state(class_name: str, state: State) -> State:
    """Return the up-to-date form of a saved state of the estimator ``class_name``."""
    migration = MIGRATIONS.get(class_name, Migration())
    new_names = {**_RENAMED_IN_ALL_CLASSES, **migration.renamed}
    migrated = dict(migration.added)
    for name, value in state.items():
        if (new_name := new_names.get(name, name)) is not None:
            migrated[new_name] = value
    if migration.convert is not None:
        migration.convert(migrated)
    return migrated
