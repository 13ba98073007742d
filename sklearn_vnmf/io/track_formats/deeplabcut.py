"""The predictions of DeepLabCut, as CSV and as the HDF5 files of pandas.

sleap-io reads only DeepLabCut's training labels. ``pandas.read_hdf`` would unpickle arbitrary
objects from the file, so the HDF5 layout is read with h5py.
"""

import io
import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from ..headings import normalize_heading
from ..spreadsheets import Row, Sheet, cell_to_text
from ..track_entries import DEFAULT_SUBJECT, PoseConverter, Poses, TrackEntry
from .batches import iter_batches, parse_numbers

_DEFAULT_MIN_LIKELIHOOD = 0.6  # DeepLabCut's default for pcutoff.
_COORDINATES = "x", "y", "likelihood"
_LANDMARK_INDIVIDUAL = "single"  # The owner of the "unique body parts", such as arena corners.


def is_header(row: Row) -> bool:
    """Return whether ``row`` is the first row of a DeepLabCut table."""
    cells = [normalize_heading(cell) for cell in row.cells if cell != ""]
    return cells[0] == "scorer"


def read_table(
    sheet: Sheet, header: Row, rows: Iterator[Row], converter: PoseConverter
) -> list[TrackEntry]:
    """Read the rows below ``header``: [individuals,] bodyparts, coords, and one row per frame."""
    first_column = next(index for index, cell in enumerate(header.cells) if cell != "")
    levels = [header, *(row for _, row in zip(range(2), rows, strict=False))]
    if len(levels) == 3 and normalize_heading(levels[1].cells[first_column]) == "individuals":
        levels.append(next(rows, header))
    if normalize_heading(levels[-1].cells[first_column]) != "coords":
        raise ValueError(
            f"{sheet.format_location(levels[-1])}: expected DeepLabCut's header row 'coords'."
        )
    texts = (map(cell_to_text, level.cells[first_column + 1 :]) for level in levels)
    all_labels = list(zip(*texts, strict=False))
    headings = [*[""] * first_column, "frame", *(" ".join(label[1:]) for label in all_labels)]
    labels = {
        index: label
        for index, label in enumerate(all_labels, first_column + 1)
        if label[-1].casefold() in _COORDINATES
    }
    columns = {str(index): index for index in [first_column, *labels]}
    tables = iter_batches(sheet, Row(header.number, list(headings)), rows, columns)
    batches = [parse_numbers(table, list(columns)) for table in tables]
    values = np.concatenate([np.empty((0, len(columns))), *batches])
    return _make_entries(values[:, 0], list(labels.values()), values[:, 1:], converter)


def find_data_frame(file: Any) -> Any:
    """Return the group of an open HDF5 ``file`` that holds a pandas data frame, or None."""
    return next((group for group in file.values() if "pandas_type" in group.attrs), None)


def read_data_frame(group: Any, converter: PoseConverter) -> list[TrackEntry]:
    """Read a data frame that pandas stored in its "table" or "fixed" format."""
    labels: list[Sequence[str]] = []
    blocks = []
    if "table" in group:
        table = group["table"]
        frames = table["index"]
        for name in _load_plain_pickle(group.attrs["values_cols"]):
            labels += _load_plain_pickle(table.attrs[f"{name}_kind"])
            blocks.append(table[name])
    else:
        frames = group["axis1"][:]
        for block in range(group.attrs["nblocks"]):
            prefix = f"block{block}_items"
            levels = (
                group[f"{prefix}_level{level}"][:][group[f"{prefix}_label{level}"][:]]
                for level in range(group.attrs[f"{prefix}_nlevels"])
            )
            labels += zip(*(np.strings.decode(level).tolist() for level in levels), strict=True)
            blocks.append(group[f"block{block}_values"][:])
    if frames.dtype.kind not in "iuf":
        raise ValueError(
            f"{converter.path.name} has training labels, and not the predictions for a video."
        )
    return _make_entries(frames, labels, np.column_stack(blocks), converter)


class _PlainUnpickler(pickle.Unpickler):
    """An unpickler of lists, tuples and strings, which can neither import nor call anything."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"its column names refer to the Python object {module}.{name}")


def _load_plain_pickle(data: bytes) -> Any:
    return _PlainUnpickler(io.BytesIO(data)).load()


def _make_entries(
    frames: np.ndarray,
    labels: Sequence[Sequence[str]],
    values: np.ndarray,
    converter: PoseConverter,
) -> list[TrackEntry]:
    """Convert ``values``. A column's label is (scorer, [individual,] keypoint, coordinate)."""
    columns: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    for index, (_, *individuals, keypoint, coordinate) in enumerate(labels):
        if coordinate.casefold() in _COORDINATES:
            subject = individuals[0] if individuals else DEFAULT_SUBJECT
            if columns[subject][keypoint].setdefault(coordinate.casefold(), index) != index:
                raise ValueError(
                    f"{converter.path.name} has several columns for {keypoint} {coordinate}."
                )
    if len(columns) > 1:
        columns.pop(_LANDMARK_INDIVIDUAL, None)
    poses = {}
    for subject, keypoints in columns.items():
        points = np.full((len(frames), len(keypoints), len(_COORDINATES)), np.nan)
        for keypoint_index, indices in enumerate(keypoints.values()):
            for coordinate, index in indices.items():
                points[:, keypoint_index, _COORDINATES.index(coordinate)] = values[:, index]
        poses[subject] = Poses(frames, list(keypoints), points)
    return [TrackEntry(converter.convert_poses(poses, _DEFAULT_MIN_LIKELIHOOD))]
