"""The format-independent annotation record, and operations on lists of them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..timelines.labels import casefold_name, unify_name_spellings
from ..timelines.segments import UNSCORED

#: ELAN, and a BORIS state behaviour, cannot have a duration of 0. This one encodes a point event.
POINT_EVENT_MILLISECONDS = 1
MAX_LISTED_NAMES = 30

type Region = tuple[int, ...]


@dataclass
class Annotation:
    """A bout or a point event. With the label None, it only states that the video was scored."""

    source: str  #: The location for messages, such as "events.csv, row 7".
    file: str | None  #: The video.
    start: float = 0.0
    end: float = 0.0
    label: str | None = None
    subject: str | None = None
    tier: str | None = None
    rater: str | None = None
    group: str | None = None
    fps: float | None = None  #: Overrides the frame rate of the video.
    region: Region | None = None
    confidence: float | None = None
    modifier: str | None = None
    region_name: str | None = None  #: The text of a "region" cell that is not a rectangle.
    observation: str | None = None  #: The scoring session, where a file has several.
    #: The row's cells by heading, or the independent variables of a BORIS observation.
    variables: Mapping[str, str] = field(default_factory=dict)
    #: The cells that no reader interprets, such as the treatment, the arena and the track.
    extra_columns: Mapping[str, str] = field(default_factory=dict)
    is_exhaustive: bool = False  #: Whether the format has a value for every scored frame.
    is_unlabelled: bool = False  #: Whether this unscored time is merely not labelled yet.
    source_path: str | None = None  #: The annotation file.
    written_file: str | None = None  #: ``file`` before the video was located.
    is_rater_implicit: bool = False  #: Whether ``rater`` is the name of a file or an observation.

    @property
    def arena(self) -> str | None:
        """The name of the arena."""
        return self.extra_columns.get("arena", self.region_name)

    def make_error(self, problem: str) -> ValueError:
        """Return a ValueError whose message starts with ``source``."""
        return ValueError(f"{self.source}: {problem}.")


def group_annotations(
    annotations: Iterable[Annotation], *field_names: str
) -> dict[tuple[Any, ...], list[Annotation]]:
    """Group annotations by their values in the named fields, in order of first occurrence."""
    groups = defaultdict(list)
    for annotation in annotations:
        groups[tuple(getattr(annotation, name) for name in field_names)].append(annotation)
    return dict(groups)


def validate_region(values: Sequence[float | None]) -> Region | None:
    """Return (x, y, width, height) in whole pixels, or None if all ``values`` are missing."""
    region = tuple(round(value) for value in values if value is not None)
    if region and (len(region) != 4 or min(region) < 0 or min(region[2:]) < 2):
        raise ValueError(f"a region is x, y, width and height in pixels, got {list(region)}")
    return region or None


def parse_region(text: str) -> Region | None:
    """Parse four numbers as a region. Return None if ``text`` is empty or a name."""
    if re.search(r"[^\W\d]", text) or text.isdigit():
        return None
    return validate_region([float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", text)])


def as_name_list(names: Any) -> list[Any]:
    """Convert an option that is None, one name or several names to a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, list | tuple | set) else [names]


def filter_annotations(
    annotations: list[Annotation],
    field_name: str,
    selection: Any,
    exempt_paths: Collection[str | None] = (),
) -> list[Annotation]:
    """Keep the annotations whose ``field_name`` is in ``selection``, or all if that is None.

    An annotation without a value is kept if its ``source_path`` is in ``exempt_paths``. A kept
    video also keeps its unscored time, except for that of other subjects and raters.
    """
    if selection is None:
        return annotations
    values = dict.fromkeys(getattr(annotation, field_name) for annotation in annotations)
    selected_values = set()
    for name in as_name_list(selection):
        matches = {name} & set(values) or {
            value for value in values if casefold_name(value) == casefold_name(name)
        }
        if not matches:
            names = (repr(value) for value in values if value is not None)
            raise ValueError(
                f"{format_parameter(f'{field_name}s')} is invalid: there is no {field_name} "
                f"{name!r}; the annotations have {format_list(names, MAX_LISTED_NAMES) or 'none'}."
            )
        selected_values |= matches

    def is_selected(annotation: Annotation) -> bool:
        value = getattr(annotation, field_name)
        is_exempt = value is None and annotation.source_path in exempt_paths
        return value in selected_values or is_exempt

    selected_files = {annotation.file for annotation in filter(is_selected, annotations)}

    def is_shared_unscored_time(annotation: Annotation) -> bool:
        is_shared = field_name in ("tier", "label") or getattr(annotation, field_name) is None
        return annotation.label == UNSCORED and is_shared and annotation.file in selected_files

    return [
        annotation
        for annotation in annotations
        if is_selected(annotation) or is_shared_unscored_time(annotation)
    ]


def unify_spellings(annotations: list[Annotation]) -> list[str]:
    """Merge names that differ only by case or spaces, in place, and return a note on each."""
    vocabularies = defaultdict(list)
    for annotation in annotations:
        for field_name in "label", "subject", "rater", "group":
            if getattr(annotation, field_name) is not None:
                tier = annotation.tier if field_name == "label" else None  # Labels are per tier.
                vocabularies[field_name, tier].append(annotation)
    notes = []
    for (field_name, _), members in vocabularies.items():
        spellings = [getattr(annotation, field_name) for annotation in members]
        noun = "class" if field_name == "label" else field_name
        names, spelling_notes = unify_name_spellings(spellings, noun)
        for annotation, name in zip(members, names.tolist(), strict=True):
            setattr(annotation, field_name, name)
        notes += spelling_notes
    return notes
