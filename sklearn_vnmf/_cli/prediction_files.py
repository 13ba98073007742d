"""The files that predict writes: annotations, tables and labelled videos."""

import math
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .. import metrics
from .._utils.introspection import is_segmenter
from ..clips.clip import Clip
from ..datasets import write_annotations, write_table
from ..io.labelled_video import LABELLED_SUFFIX, compute_crop_windows, write_labelled_video
from ..io.paths import make_files_portable
from ..io.table_writer import TABLE_SUFFIXES
from ..io.writing import ANNOTATION_SUFFIXES, assign_output_paths, is_output_directory
from ..timelines.segments import Segment, Timeline
from .formatting import round_row
from .outputs import Output, check_outputs

OUTPUT_VIDEO_SUFFIXES = ".mp4", ".webm"


class Prediction(NamedTuple):
    """A recording's labels. The label of a whole clip is one segment."""

    clip: Clip
    timeline: Timeline

    def to_rows(self, with_times: bool) -> list[dict[str, Any]]:
        """Return a row for each segment."""
        keys = Segment._fields if with_times else ("label", "confidence")
        return [
            {**self.clip.metadata, **{key: getattr(segment, key) for key in keys}}
            for segment in self.timeline
        ]


class PredictionWriter:
    """Assigns and checks all output paths on construction, and later writes only to those."""

    def __init__(
        self, options: Namespace, model: Any, videos: list[Clip], inputs: list[Any]
    ) -> None:
        self._options, self._model = options, model
        files = [video.name for video in videos]
        self._annotation_paths: dict[Any, Path] = {}
        self._video_paths: dict[str, Path] = {}
        outputs, directories = [], []
        if options.output and options.timeline:
            if is_output_directory(options.output):
                directories.append(options.output)
            self._annotation_paths = assign_output_paths(options.output, files)
            paths = dict.fromkeys(self._annotation_paths.values())
            outputs += [Output("--output", path, ANNOTATION_SUFFIXES) for path in paths]
        elif options.output:
            outputs.append(Output("--output", options.output, TABLE_SUFFIXES))
        if options.bouts:
            outputs.append(Output("--bouts", options.bouts, TABLE_SUFFIXES))
        if options.video:
            if is_output_directory(options.video):
                directories.append(options.video)
            self._video_paths = assign_video_paths(options.video, files)
            outputs += [
                Output("--video", path, OUTPUT_VIDEO_SUFFIXES)
                for path in self._video_paths.values()
            ]
        check_outputs(outputs, inputs, options.overwrite, output_directories=directories)
        for directory in directories:
            Path(directory).expanduser().mkdir(exist_ok=True)

    def write_video(self, predictions: list[Prediction]) -> None:
        """Write one labelled video for the regions of one file, if ``--video`` is set."""
        if not self._options.video:
            return
        windows = []
        for clip, timeline in predictions:
            if is_segmenter(self._model):  # It crops the recording as a whole.
                intervals = [(0.0, math.inf)]
            else:
                intervals = [(start, end) for start, end, label, _ in timeline if label is not None]
            windows.append(compute_crop_windows(self._model, clip, intervals))
        clips, timelines = zip(*predictions, strict=True)
        path = self._video_paths[clips[0].metadata["file"]]
        overwrite = self._options.overwrite
        write_labelled_video(path, clips, timelines, windows=windows, overwrite=overwrite)

    def write_tables(self, predictions: list[Prediction]) -> None:
        """Write the files of ``--output`` and ``--bouts``."""
        if self._annotation_paths:
            self._write_annotations(predictions)
        elif self._options.output:
            self._write_clip_table(predictions)
        if self._options.bouts:
            clips, timelines = zip(*predictions, strict=True)
            options, labels = self._options, self._model.classes_.tolist()
            write_bout_table(
                options.bouts, clips, timelines, labels, options.bin_seconds, options.overwrite
            )

    def _write_annotations(self, predictions: list[Prediction]) -> None:
        predictions_by_path = defaultdict(list)
        for prediction in predictions:
            path = self._annotation_paths[prediction.clip.metadata["file"]]
            predictions_by_path[path].append(prediction)
        for path, members in predictions_by_path.items():
            clips, timelines = zip(*members, strict=True)
            labels = self._model.classes_.tolist()
            write_annotations(path, timelines, clips, self._options.overwrite, labels=labels)

    def _write_clip_table(self, predictions: list[Prediction]) -> None:
        path = self._options.output
        rows = [
            round_row(row) for result in predictions for row in result.to_rows(with_times=False)
        ]
        write_table(path, make_files_portable(rows, path), self._options.overwrite)


def write_bout_table(
    path: Any,
    clips: Sequence[Clip],
    timelines: Sequence[Timeline],
    labels: Sequence[Any],
    bin_seconds: float | None,
    overwrite: bool,
) -> None:
    """Write the bout statistics of each recording, followed by the columns that identify it."""
    table = metrics.bout_table(
        list(timelines), recordings=clips, labels=labels, bin_seconds=bin_seconds
    )
    write_table(path, make_files_portable(table, path), overwrite)


def assign_video_paths(destination: str, files: list[str]) -> dict[str, Path]:
    """Return the path of each file's labelled video. Files with one stem are numbered."""
    path = Path(destination).expanduser()
    if not is_output_directory(destination):
        if len(files) > 1:
            raise ValueError(f"For several videos, --video must be a directory, got {destination}.")
        return {files[0]: path}
    stem_counts = Counter(Path(file).stem.casefold() for file in files)
    numbers: Counter[str] = Counter()
    video_paths = {}
    for file in files:
        stem = Path(file).stem
        numbers[stem.casefold()] += 1
        if stem_counts[stem.casefold()] > 1:
            stem += f"_{numbers[stem.casefold()]}"
        video_paths[file] = path / f"{stem}{LABELLED_SUFFIX}"
    return video_paths
