"""Validation of the bounding boxes or masks of a clip."""

import numpy as np

from .clip import Clip

DEFAULT_BODY_LENGTH = 0.15  # Of the longer side of the frame, for tracks without lengths.


def get_frame_box(clip: Clip) -> tuple[int, int, int, int]:
    """Return the rectangle (x, y, width, height) that ``clip`` covers, in source pixels."""
    x, y, width, height = clip.region or (0, 0, clip.shape[2], clip.shape[1])
    return x, y, width, height


def get_frame_bounds(clip: Clip) -> np.ndarray:
    """Return the result of ``get_frame_box`` as an array."""
    return np.array(get_frame_box(clip))


def _masks_to_boxes(masks: np.ndarray, clip: Clip) -> np.ndarray:
    """Return the bounding box of each mask in source pixels, or NaN where the mask is empty.

    Masks that have neither the size of the clip nor that of its source are returned unchanged.
    """
    left, top, width, height = get_frame_bounds(clip)
    if clip.region is not None and masks.shape[1:] != (height, width):
        masks = masks[:, top : top + height, left : left + width]
    if masks.shape[1:] != (height, width):
        return masks
    columns, rows = np.asarray(masks.any(1)), np.asarray(masks.any(2))
    starts = np.column_stack([columns.argmax(1), rows.argmax(1)])
    ends = np.column_stack([width - columns[:, ::-1].argmax(1), height - rows[:, ::-1].argmax(1)])
    boxes = np.column_stack([starts + np.array([left, top]), ends - starts])
    return np.where(rows.any(1, keepdims=True), boxes, np.nan)


def _tracks_to_boxes(clip: Clip) -> np.ndarray | None:
    """Return squares of one body length around the clip's subject, or None if it has no tracks."""
    if (tracks := clip.get_frame_tracks()) is None:
        return None
    index = tracks.get_subject_index(str(clip.subject))
    bounds = get_frame_bounds(clip)
    lengths = tracks.lengths[:, index]
    lengths = lengths[lengths > 0]
    side = np.median(lengths) if len(lengths) else DEFAULT_BODY_LENGTH * bounds[2:].max()
    corners = tracks.positions[:, index] + 0.5 - side / 2
    is_visible = ((corners < bounds[:2] + bounds[2:]) & (corners + side > bounds[:2])).all(1)
    if not is_visible.any():
        raise ValueError(
            f"The subject {clip.subject!r} of {clip.name} has no position inside its frame "
            f"{bounds.tolist()}. Pass tracks in source pixels, or remove the clip."
        )
    boxes = np.column_stack([corners, np.full(corners.shape, side)])
    return np.where(is_visible[:, None], boxes, np.nan)


def validate_boxes(clip: Clip) -> np.ndarray | None:
    """Return one box per frame in source pixels, or None if ``clip`` has no boxes or tracks."""
    if clip.boxes is None:
        return _tracks_to_boxes(clip)
    boxes = _masks_to_boxes(clip.boxes, clip) if clip.boxes.ndim == 3 else clip.boxes
    if boxes.shape == (4,):
        boxes = np.tile(boxes, (len(clip), 1))
    if boxes.shape != (len(clip), 4) or boxes.dtype.kind not in "iuf":
        raise ValueError(
            f"{clip.name} has shape {clip.shape}, but its boxes have shape {clip.boxes.shape}. "
            "Pass (x, y, width, height) once or per frame, or one mask per frame."
        )
    boxes = boxes.astype(float)
    known_indices = np.flatnonzero(~np.isnan(boxes).any(1))
    known_boxes = boxes[known_indices]
    corners, sizes = known_boxes[:, :2], known_boxes[:, 2:]
    if not len(known_boxes) or not np.isfinite(known_boxes).all() or sizes.min() <= 0:
        raise ValueError(
            f"The boxes of {clip.name} must be finite with a positive width and height, and "
            "at least one must not be NaN."
        )
    if clip.boxes.ndim < 3 and known_boxes.max() <= 1:
        raise ValueError(
            f"The boxes of {clip.name} are at most 1, so they seem to be fractions of the frame. "
            "Pass (x, y, width, height) in pixels."
        )
    bounds = get_frame_bounds(clip)
    overlaps = (corners < bounds[:2] + bounds[2:]) & (corners + sizes > bounds[:2])
    if not overlaps.all():
        index = known_indices[overlaps.all(1).argmin()]
        raise ValueError(
            f"The box {boxes[index].tolist()} in frame {index} of {clip.name} lies outside its "
            f"frame {bounds.tolist()}. Pass (x, y, width, height) in source pixels, and NaN "
            "where the subject is not visible."
        )
    return boxes


def get_frame_boxes(clip: Clip) -> np.ndarray | None:
    """Return the result of ``validate_boxes`` relative to the region of ``clip``."""
    if (boxes := validate_boxes(clip)) is None:
        return None
    left, top = get_frame_bounds(clip)[:2]
    return boxes - (left, top, 0, 0)
