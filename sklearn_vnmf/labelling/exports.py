"""The model file, the timelines and the bout table of a session."""

from itertools import count
from pathlib import Path

from ..io.annotation_files import write_annotations, write_table
from ..io.paths import make_files_portable
from ..metrics import bout_table
from ..persistence.model_files import save_model
from ..timelines.intervals import find_unscored_intervals
from ..timelines.segments import UNSCORED, Timeline
from .labels import clip_segments, list_merged_bouts
from .learner import Learner

_FILE_NAMES = {"model": "model.vnmf", "timelines": "timelines.csv", "bouts": "bouts.csv"}


def export_results(
    kind: str, learner: Learner, directory: Path, bin_seconds: float | None = None
) -> Path:
    """Write the "model", "timelines" or "bouts" of the current labels to a new file."""
    if kind not in _FILE_NAMES:
        raise ValueError(f"kind must be one of {list(_FILE_NAMES)}, got {kind!r}.")
    if learner.is_extracting:
        raise ValueError("The features are still being computed. Export when they are complete.")
    model = learner.wait_for_model()
    if (predictions := model.result.predictions) is None:
        raise ValueError("There is no model yet. Label at least one segment with a behaviour.")
    directory.mkdir(exist_ok=True)
    path = _find_unused_path(directory / _FILE_NAMES[kind])
    if kind == "model":
        save_model(learner.make_pipeline(), path)
        return path
    timelines = list(map(combine_timelines, model.timelines, predictions, strict=True))
    clips = [recording.clip for recording in learner.recordings]
    if kind == "timelines":
        write_annotations(path, timelines, clips)
    else:
        rows = bout_table(timelines, recordings=clips, bin_seconds=bin_seconds)
        write_table(path, make_files_portable(rows, path))
    return path


def combine_timelines(labelled: Timeline, predicted: Timeline) -> Timeline:
    """Return the labels where time is reviewed, with no confidence, and elsewhere ``predicted``."""
    point_events = [s for s in labelled if s.start == s.end and s.label != UNSCORED]
    timeline = list_merged_bouts(labelled) + point_events
    for start, end in find_unscored_intervals(labelled).tolist():
        timeline += clip_segments(predicted, start, end)
    return sorted(timeline, key=lambda segment: segment[:2])


def _find_unused_path(path: Path) -> Path:
    """Return ``path`` or, if it exists, the first free one with a number after its stem."""
    numbered_paths = (path.with_stem(f"{path.stem}_{number}") for number in count(2))
    return next(p for p in numbered_paths if not p.exists()) if path.exists() else path
