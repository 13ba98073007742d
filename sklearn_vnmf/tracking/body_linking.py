"""Linking of the components of consecutive frames into tracklets, and splitting of merged ones.

A tracklet follows one object, which need not be a subject, for as long as it stays visible.
"""

import math
from array import array
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from .body_detection import BodyDetector
from .body_kernels import ANGLE, AREA, COLUMN_COUNT, LENGTH, OPACITY, WIDTH, X, Y
from .body_model import BodyModel

_MIN_AREA = 0.15  # Of a component, relative to the smallest subject.
_MIN_SUBJECT_AREA, _MIN_SUBJECT_OPACITY = 0.5, 0.55  # Of a tracklet that may be a subject.
_MAX_GROUP_AREA = 1.5  # Of a component that can be split, relative to all subjects together.
_MAX_LINK_COST = 2.5  # The distance in body lengths, plus the absolute log ratio of the areas.
_TIMEOUT_SECONDS = 0.5
_SHAPE_SECONDS = 0.3  # The time constant of the running mean of a tracklet's shape.
_MIN_VISIBLE_FRACTION = 0.2  # Of a subject's area, by which it must enlarge a shared component.
_MIN_EXCESS_AREA = 0.6  # In subjects, for a component to contain one more than its tracklets.


class Detections(NamedTuple):
    """The bodies of all tracklets, in the order of their frames."""

    frames: np.ndarray
    tracklets: np.ndarray
    components: np.ndarray  #: The index in the frame; bodies that touch have the same.
    bodies: np.ndarray  #: (N, COLUMN_COUNT)

    @property
    def component_keys(self) -> np.ndarray:
        """An integer that identifies the frame and the component."""
        return self.frames.astype(np.int64) << 16 | self.components

    def find_touching(self) -> np.ndarray:
        """Return a mask of the detections that share their component with another."""
        _, inverse, counts = np.unique(self.component_keys, return_inverse=True, return_counts=True)
        return counts[inverse] > 1

    def select(self, rows: np.ndarray) -> Detections:
        """Return the detections at ``rows``."""
        return Detections(*(column[rows] for column in self))


@dataclass(slots=True, eq=False)
class _Tracklet:
    identifier: int
    last_frame: int
    x: float
    y: float
    angle: float
    length: float  #: This and the next three are running means over the frames without contact.
    width: float
    area: float
    opacity: float
    velocity_x: float = 0.0
    velocity_y: float = 0.0

    def resembles_subject(self, model: BodyModel) -> bool:
        has_subject_size = _MIN_SUBJECT_AREA * model.min_area < self.area < 3 * model.max_area
        return has_subject_size and self.opacity > _MIN_SUBJECT_OPACITY

    def predict_position(self) -> tuple[float, float]:
        return self.x + self.velocity_x, self.y + self.velocity_y

    def compute_link_cost(self, body: list[float]) -> float:
        distance = math.dist(self.predict_position(), body[:2])
        cost = distance / max(self.length, body[LENGTH]) + abs(math.log(body[AREA] / self.area))
        return min(cost, _MAX_LINK_COST)

    def update(self, frame_index: int, body: list[float], shape_rate: float) -> None:
        elapsed = frame_index - self.last_frame
        self.velocity_x = ((body[X] - self.x) / elapsed + self.velocity_x) / 2
        self.velocity_y = ((body[Y] - self.y) / elapsed + self.velocity_y) / 2
        self.last_frame, self.x, self.y, self.angle = frame_index, body[X], body[Y], body[ANGLE]
        self.length += shape_rate * (body[LENGTH] - self.length)
        self.width += shape_rate * (body[WIDTH] - self.width)
        self.area += shape_rate * (body[AREA] - self.area)
        self.opacity += shape_rate * (body[OPACITY] - self.opacity)


class BodyLinker:
    """Extends the tracklets by one frame at a time."""

    def __init__(self, n_subjects: int, fps: float) -> None:
        self.n_subjects = n_subjects
        self.timeout = max(_TIMEOUT_SECONDS * fps, 1)
        self.shape_rate = min(1 / (_SHAPE_SECONDS * fps), 0.5)
        self._tracklets: list[_Tracklet] = []
        self._tracklet_count = 0
        self._keys, self._values = array("i"), array("f")

    def add_frame(self, frame_index: int, components: np.ndarray, detector: BodyDetector) -> None:
        """Assign the ``components`` that ``detector`` has just found to tracklets."""
        min_area = _MIN_AREA * detector.model.min_area
        bodies = {i: body for i, body in enumerate(components.tolist()) if body[AREA] > min_area}
        self._tracklets = [t for t in self._tracklets if frame_index - t.last_frame <= self.timeout]
        if self.n_subjects > 1:
            self._split_components(frame_index, bodies, detector)
        self._link_bodies(frame_index, list(bodies.items()))

    def list_subjects(self, model: BodyModel) -> list[tuple[float, float, float]]:
        """Return the last (x, y, length) of the oldest tracklets that resemble a subject."""
        subjects = [t for t in self._tracklets if t.resembles_subject(model)]
        return [(t.x, t.y, t.length) for t in subjects[: self.n_subjects]]

    def get_detections(self) -> Detections:
        """Return the bodies of all frames. No frame can be added afterwards."""
        keys = np.frombuffer(self._keys, np.intc).reshape(-1, 3)
        frames, tracklets, components = keys.T
        bodies = np.frombuffer(self._values, np.float32).reshape(-1, COLUMN_COUNT)
        return Detections(frames, tracklets, components, bodies)

    def _link_bodies(self, frame_index: int, bodies: list[tuple[int, list[float]]]) -> None:
        """Continue the free tracklets by a minimum-cost assignment, and start new ones."""
        tracklets = [t for t in self._tracklets if t.last_frame < frame_index]
        links = {}
        if tracklets and bodies:
            costs = [[t.compute_link_cost(body) for t in tracklets] for _, body in bodies]
            rows, columns = linear_sum_assignment(costs)
            pairs = zip(rows.tolist(), columns.tolist(), strict=True)
            links = {row: tracklets[col] for row, col in pairs if costs[row][col] < _MAX_LINK_COST}
        for row, (component_index, body) in enumerate(bodies):
            if tracklet := links.get(row):
                tracklet.update(frame_index, body, self.shape_rate)
            else:
                tracklet = _Tracklet(self._tracklet_count, frame_index, *body[: OPACITY + 1])
                self._tracklets.append(tracklet)
                self._tracklet_count += 1
            self._record_body(tracklet, component_index, body)

    def _record_body(self, tracklet: _Tracklet, component_index: int, body: list[float]) -> None:
        self._keys.extend((tracklet.last_frame, tracklet.identifier, component_index))
        self._values.fromlist(body)

    def _split_components(
        self, frame_index: int, bodies: dict[int, list[float]], detector: BodyDetector
    ) -> None:
        """Record the subjects that share a component, and remove that from ``bodies``."""
        model = detector.model
        min_area = _MIN_SUBJECT_AREA * model.min_area
        max_area = _MAX_GROUP_AREA * self.n_subjects * model.max_area
        members: dict[int, list[_Tracklet]] = {
            index: []
            for index, body in bodies.items()
            if min_area < body[AREA] < max_area and body[OPACITY] > _MIN_SUBJECT_OPACITY
        }
        missing_count = self.n_subjects - len(members)
        for tracklet in self._tracklets:
            if tracklet.resembles_subject(model):
                members.get(_find_component(tracklet, detector.labels), []).append(tracklet)
        new_parts: list[tuple[int, list[float]]] = []
        for index in sorted(members, key=lambda index: -bodies[index][AREA]):
            area = bodies[index][AREA]
            tracklets = _select_visible(members[index], area)
            count = min(int(area / model.max_area + 1 - _MIN_EXCESS_AREA), missing_count + 1)
            if len(tracklets) >= max(count, 2):
                self._split_between(frame_index, index, tracklets[: self.n_subjects], detector)
                missing_count -= len(tracklets) - 1
            elif count > 1:
                parts = detector.split_evenly(index, count).tolist()
                new_parts += [(index, part) for part in parts]
                for tracklet in members[index]:
                    tracklet.area = min(tracklet.area, model.max_area)
                missing_count -= count - 1
            else:
                continue
            del bodies[index]
        # Linked last, so that they take no tracklet that belongs to another component.
        self._link_bodies(frame_index, new_parts)

    def _split_between(
        self, frame_index: int, index: int, tracklets: list[_Tracklet], detector: BodyDetector
    ) -> None:
        parts = np.empty((len(tracklets), COLUMN_COUNT), np.float32)
        parts[:, :AREA] = [(*t.predict_position(), t.angle, t.length, t.width) for t in tracklets]
        detector.split(index, parts)
        for tracklet, part in zip(tracklets, parts.tolist(), strict=True):
            tracklet.update(frame_index, part, 0.0)
            self._record_body(tracklet, index, part)


def _find_component(tracklet: _Tracklet, labels: np.ndarray) -> int:
    """Return the component at the predicted or else the last position, or -1."""
    for x, y in tracklet.predict_position(), (tracklet.x, tracklet.y):
        row, column = round(y), round(x)
        if 0 <= row < labels.shape[0] and 0 <= column < labels.shape[1] and labels[row, column]:
            return int(labels[row, column]) - 1
    return -1


def _select_visible(tracklets: list[_Tracklet], area: float) -> list[_Tracklet]:
    """Return the tracklets, largest first, for which a component of ``area`` is large enough."""
    visible: list[_Tracklet] = []
    for tracklet in sorted(tracklets, key=lambda tracklet: -tracklet.area):
        area -= tracklet.area * (_MIN_VISIBLE_FRACTION if visible else 1)
        if visible and area < 0:
            break
        visible.append(tracklet)
    return visible
