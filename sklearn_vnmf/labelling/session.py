"""An annotation session: the requests of the page, as functions of JSON values."""

import base64
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..timelines.segments import BACKGROUND, UNSCORED, Segment
from .descriptions import describe_labels, describe_predictions, describe_recordings
from .exports import export_results
from .labels import Interval, Labels
from .learner import Learner
from .learning_curve import MIN_SAMPLE_COUNT
from .recording import Recording, snap_timeline
from .store import LabelStore
from .suggestions import fill_queue, trim_queue

type Json = dict[str, Any]

_LONG_POLL_TIMEOUT = 0.5  # Seconds.


class Session:
    """Connects a label file to a learner. All methods are thread-safe.

    ``bin_seconds`` splits the exported bout table into time bins.
    """

    def __init__(self, path: Any, learner: Learner, bin_seconds: float | None = None) -> None:
        self._learner, self._bin_seconds = learner, bin_seconds
        self._store = LabelStore(path, learner.recordings)
        self._queue: list[Interval] = []
        self._is_queue_ranked = False
        # An export takes only the second lock, so it delays no edit.
        self._lock, self._export_lock = threading.Lock(), threading.Lock()
        self._update_queue()

    @property
    def recordings(self) -> Sequence[Recording]:
        """The recordings of the learner."""
        return self._learner.recordings

    def close(self) -> None:
        """Stop the learner, and release the label file."""
        with self._lock:
            self._learner.close()
            self._store.close()

    def replace_learner(self, make_learner: Callable[[], Learner]) -> None:
        """Start the result of ``make_learner`` in place of a learner that was never started.

        Labelling continues meanwhile. The new recordings must start with the previous ones.
        """
        try:
            learner = make_learner()
            with self._lock:
                self._store.set_recordings(learner.recordings)
                self._learner = learner
                self._update_queue()
                learner.start()
        except Exception as error:  # The page shows it.
            self._learner.errors.append(f"Opening the complete recordings failed: {error}")

    def poll_state(self, revision: int | None = None, model_version: int | None = None) -> Json:
        """Reload a changed label file, and return the state.

        The labels are omitted if ``revision`` is current. If ``model_version`` is current, the call
        waits briefly for the next model, and otherwise omits the predictions.
        """
        if model_version is not None:
            self._learner.wait_for_new_model(model_version, _LONG_POLL_TIMEOUT)
        errors = []
        with self._lock:
            try:
                self._store.refresh()
            except (ValueError, OSError) as error:
                errors.append(f"Nothing can be saved until the label file is corrected: {error}")
            self._update_queue()
            return self._describe_state(revision, model_version, errors)

    def apply_edit(self, edit: Any) -> Json:
        """Write an edit to the label file, and then return the state.

        ``edit`` has an ``action`` with its arguments, and the ``revision`` that the user saw.
        """
        if not isinstance(edit, dict):
            raise ValueError("An edit must be a JSON object.")
        with self._lock:
            self._store.check_revision(edit.get("revision", -1))
            if edit.get("action") == "undo":
                interval = self._undo_edit()
            else:
                interval = self._parse_interval(edit["interval"]) if "interval" in edit else None
                self._store.commit(self._edit_labels(edit, interval), interval)
            self._update_queue()
            return self._describe_state(None, edit.get("model_version")) | {"interval": interval}

    def export_results(self, kind: str) -> Path:
        """Write a new file in a directory beside the label file, and return its path."""
        directory = self._store.path.with_name(f"{self._store.path.stem}_results")
        with self._export_lock:
            return export_results(kind, self._learner, directory, self._bin_seconds)

    def get_frame_edges(self, recording_index: int) -> np.ndarray:
        """Return the start of each frame and the end of the last, in seconds."""
        self._check_recording_index(recording_index)
        return self.recordings[recording_index].edges

    def iter_frames(self, recording_index: int, start: int, stop: int) -> Iterator[Json]:
        """Yield each frame as a base64 JPEG, with the circle around its subject or None.

        A circle is (x, y, radius), relative to the width of the frame.
        """
        frame_count = len(self.get_frame_edges(recording_index)) - 1
        if not 0 <= start < stop <= frame_count:
            raise ValueError(
                f"Expected 0 <= start < stop <= {frame_count}, got {start} and {stop}."
            )
        recording, frames = self.recordings[recording_index], range(start, stop)
        circles = self._find_circles(recording_index, frames)
        circles = (circles - [*(recording.clip.region or (0, 0))[:2], 0]) / recording.clip.shape[2]
        for index, image, circle in zip(
            frames, recording.iter_images(frames), circles, strict=True
        ):
            yield {
                "index": index,
                "jpeg": base64.b64encode(image).decode(),
                "circle": circle.tolist() if np.isfinite(circle).all() else None,
            }

    def _find_circles(self, recording_index: int, frames: range) -> np.ndarray:
        """Return the tracked subject or else the window that the model follows, in pixels."""
        recording = self.recordings[recording_index]
        if recording.subject_circles is not None:
            return recording.subject_circles[frames.start : frames.stop]
        times = recording.edges[frames.start : frames.stop]
        circles = np.full((len(frames), 3), np.nan)
        for (index, start, end), cells in self._learner.blocks:
            if index == recording_index and self._learner.extractor["crop"].window_ is not None:
                x, y, side, _ = cells[0].track.T
                is_inside = (start <= times) & (times < end)
                for column, values in enumerate([x + side / 2, y + side / 2, side / 2]):
                    block_times = times[is_inside] - start
                    circles[is_inside, column] = np.interp(block_times, cells[0].seconds(), values)
        return circles

    def _check_recording_index(self, index: int) -> None:
        if not 0 <= index < len(self.recordings):
            raise ValueError(f"There is no recording with the index {index}.")

    def _parse_interval(self, value: Any) -> Interval:
        match value:
            case [int(index), int() | float() as start, int() | float() as end]:
                self._check_recording_index(index)
                if 0 <= start < end <= self.recordings[index].duration:
                    return Interval(index, *self.recordings[index].snap_times(start, end))
        raise ValueError(f"interval must be [recording, start, end] in a recording, got {value!r}.")

    def _edit_labels(self, edit: Json, interval: Interval | None) -> Labels:
        labels = self._store.labels
        match edit:
            case {"action": "label", "behaviour": str(behaviour)} if interval:
                return labels.set_label(interval, behaviour)
            case {"action": "background"} if interval:
                return labels.set_label(interval, BACKGROUND)
            case {"action": "clear"} if interval:
                return labels.set_label(interval, UNSCORED)
            case {"action": "toggle", "behaviour": str(behaviour)} if interval:
                return labels.toggle_behaviour(interval, behaviour)
            case {"action": "accept", "segments": list(segments)} if interval:
                edges = self.recordings[interval.recording_index].edges
                prediction = snap_timeline(list(map(_parse_segment, segments)), edges)
                return labels.accept_prediction(interval, prediction)
            case {"action": "skip"} if interval:
                return labels.skip_interval(interval)
            case {"action": "add", "name": str(name)}:
                return labels.add_behaviour(name)
            case {"action": "rename", "behaviour": str(behaviour), "name": str(name)}:
                return labels.rename_behaviour(behaviour, name)
            case {"action": "remove", "behaviour": str(behaviour)}:
                return labels.remove_behaviour(behaviour)
        raise ValueError(f"The action {edit.get('action')!r} is unknown or lacks an argument.")

    def _undo_edit(self) -> Interval | None:
        """Undo the last edit, and suggest its interval again if that is short."""
        interval = self._store.undo()
        if interval is not None and interval.end - interval.start < 2 * self._learner.duration:
            self._queue = [interval, *trim_queue(self._queue, self._store.labels, [interval])]
        return interval

    def _update_queue(self) -> None:
        """Fill the queue, and pass the labels and the pending segments to the learner."""
        labels = self._store.labels
        if not self._is_queue_ranked and self._learner.ranking is not None:
            self._queue, self._is_queue_ranked = trim_queue(self._queue, labels)[:1], True
        self._queue = fill_queue(self._queue, labels, self._learner)
        self._learner.set_labels(labels.timelines, [*self._queue, *labels.skipped])

    def _describe_state(
        self, revision: int | None, model_version: int | None, errors: Sequence[str] = ()
    ) -> Json:
        store, learner = self._store, self._learner
        # In this order, since the model must not be older than the flags.
        is_extracting, is_training = learner.is_extracting, learner.is_training
        model = learner.model
        durations = [recording.duration for recording in self.recordings]
        feature_seconds = sum(end - start for (_, start, end), _ in learner.blocks)
        state = {
            "file": store.path.name,
            "revision": store.revision,
            "can_undo": store.can_undo,
            "suggestions": self._queue,
            "segment_seconds": learner.duration,
            "model_version": model.version,
            "has_model": model.result.predictions is not None,
            "is_tracking": self.recordings[0].clip.stop is not None,
            "is_extracting": is_extracting,
            "is_training": is_training,
            "is_ranking": learner.is_ranking,
            "feature_fraction": feature_seconds / sum(durations),
            "is_computing_curve": learner.is_computing_curve,
            "curve": learner.curve,
            "min_curve_segments": MIN_SAMPLE_COUNT,
            "model_notes": model.result.notes,
            "notes": store.notes,
            "errors": [*errors, *dict.fromkeys(learner.errors)],
        }
        if store.revision != revision:
            state["recordings"] = describe_recordings(self.recordings)
            state |= describe_labels(store.labels, durations)
        if model.version != model_version:
            state["predictions"] = describe_predictions(model.result.predictions)
        return state


def _parse_segment(value: Any) -> Segment:
    match value:
        case [int() | float() as start, int() | float() as end, str() | None as label, *_]:
            return Segment(start, end, label)
    raise ValueError(f"A segment must be [start, end, label], got {value!r}.")
