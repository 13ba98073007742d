"""The project files of SLEAP, and its analysis files in HDF5 and CSV."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..headings import find_column
from ..spreadsheets import Row, Sheet, cell_to_text
from ..track_entries import DEFAULT_SUBJECT, PoseConverter, Poses, TrackEntry
from .batches import iter_batches, parse_numbers

_ANALYSIS_AXES = "frame", "track", "node", "xy"


def read_project(converter: PoseConverter) -> list[TrackEntry]:
    """Read a ``.slp`` file. A user's instance replaces the prediction of the same track."""
    import sleap_io

    labels = sleap_io.load_slp(str(converter.path.absolute()), open_videos=False, lazy=True)
    instances: dict[Any, Any] = defaultdict(lambda: defaultdict(list))
    for frame in labels:
        corrected_tracks = [instance.track for instance in frame.user_instances]
        predictions = [p for p in frame.predicted_instances if p.track not in corrected_tracks]
        for instance in [*frame.user_instances, *predictions]:
            is_predicted = isinstance(instance, sleap_io.PredictedInstance)
            scores = instance.points["score"] if is_predicted else np.ones(len(instance.points))
            points = np.column_stack([instance.numpy(), scores])
            subject = None if instance.track is None else instance.track.name
            instances[frame.video][subject].append((frame.frame_idx, points, instance.skeleton))

    entries = []
    for video, subjects in instances.items():
        poses = {}
        for subject in [*(track.name for track in labels.tracks), None]:
            if subject in subjects:
                frames, arrays, skeletons = zip(*subjects[subject], strict=True)
                poses[subject] = Poses(np.array(frames), skeletons[0].node_names, np.array(arrays))
        frame_count, *_ = video.backend_metadata.get("shape") or [0]
        tracks = converter.convert_poses(_name_subjects(poses), frame_range=range(frame_count))
        name = video.filename if isinstance(video.filename, str) else None
        entries.append(TrackEntry(tracks, name, is_sparse=not frame_count))
    return entries


def read_analysis_file(file: Any, converter: PoseConverter) -> list[TrackEntry]:
    """Read an open analysis HDF5 ``file``.

    The reader of sleap-io requires the scores, which older files lack, and opens the video.
    """
    is_transposed = file.attrs.get("transpose", True)
    axes = ["track", "xy", "node", "frame"] if is_transposed else ["frame", "node", "xy", "track"]
    if "dims" in file["tracks"].attrs:
        axes = json.loads(file["tracks"].attrs["dims"])
    coordinates = file["tracks"][:].transpose([axes.index(axis) for axis in _ANALYSIS_AXES])
    scores = np.ones(coordinates.shape[:3])
    if "point_scores" in file:
        axes.remove("xy")
        scores = file["point_scores"][:].transpose([axes.index(a) for a in _ANALYSIS_AXES[:3]])
    keypoint_names = [name.decode() for name in file["node_names"]]
    subjects = [name.decode() for name in file["track_names"]] or [DEFAULT_SUBJECT]
    frames = np.arange(len(coordinates))
    poses = {
        subject: Poses(frames, keypoint_names, np.dstack([coordinates[:, index], scores[:, index]]))
        for index, subject in enumerate(subjects)
    }
    video = file["video_path"][()].decode() if "video_path" in file else None
    return [TrackEntry(converter.convert_poses(poses), video or None, is_sparse=True)]


def is_header(row: Row) -> bool:
    """Return whether ``row`` is the header of an analysis CSV file."""
    return find_column(row.cells, "frame_idx") is not None and bool(_list_keypoints(row))


def read_table(
    sheet: Sheet, header: Row, rows: Iterable[Row], converter: PoseConverter
) -> list[TrackEntry]:
    """Read an analysis CSV file, which has one row per instance."""
    keypoint_names = _list_keypoints(header)
    roles = ["frame_idx"]
    roles += [f"{name}.{suffix}" for name in keypoint_names for suffix in ("x", "y", "score")]
    columns = {role: find_column(header.cells, role) for role in ["track", *roles]}
    batches = defaultdict(list)
    for table in iter_batches(sheet, header, rows, columns):
        values = parse_numbers(table, roles)
        subjects = np.array([table.get_text(row, "track") or "" for row in table.rows])
        for subject in dict.fromkeys(subjects.tolist()):
            batches[subject or None].append(values[subjects == subject])
    poses = {}
    for subject, subject_batches in batches.items():
        values = np.concatenate(subject_batches)
        points = values[:, 1:].reshape(len(values), -1, 3)
        poses[subject] = Poses(values[:, 0], keypoint_names, points)
    tracks = converter.convert_poses(_name_subjects(poses), frame_range=range(0))
    return [TrackEntry(tracks, is_sparse=True)]


def _list_keypoints(header: Row) -> Sequence[str]:
    headings = map(cell_to_text, header.cells)
    return [heading[:-2] for heading in headings if heading.casefold().endswith(".x")]


def _name_subjects(poses: dict[str | None, Poses]) -> dict[str, Poses]:
    """Drop the instances without a track, unless there are no others."""
    tracked_poses = {subject: value for subject, value in poses.items() if subject is not None}
    if tracked_poses or None not in poses:
        return tracked_poses
    return {DEFAULT_SUBJECT: poses[None]}
