"""Read and write ELAN's .eaf files."""

import json
import mimetypes
import re
from collections import defaultdict
from copy import replace
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np

from ..annotation import POINT_EVENT_MILLISECONDS, Annotation, Region, group_annotations
from ..context import ReadContext
from ..extra_columns import find_constant_columns, merge_columns, normalize_extra_columns
from ..partial_labels import SUGGESTED
from ..paths import get_relative_path, parse_path, path_to_url
from ..spreadsheets import check_file_size
from ..timebase import Timebase

#: A header property with JSON that holds, for each tier, the fields that ELAN lacks.
_METADATA_PROPERTY = "sklearn_vnmf tiers"
_RECORDING_FIELDS = "tier", "group", "fps", "region"
_METADATA_FIELDS = *_RECORDING_FIELDS, "modifier", "label"
_EXTRA_COLUMNS_KEY = "columns"
_REGION_SUFFIX = re.compile(r" \[(\d+), (\d+), (\d+), (\d+)\]$")
_INVALID_XML_CHARACTER = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")

type Interval = tuple[float, float]


def parse_tier_name(name: str) -> tuple[str, Region | None]:
    """Split a tier name such as "groom [0, 0, 80, 60]" into a label and a region."""
    if match := _REGION_SUFFIX.search(name):
        return name[: match.start()], tuple(map(int, match.groups()))
    return name, None


def read_eaf(context: ReadContext) -> list[Annotation]:
    """Read all tiers. An annotation without text has the name of its tier as its label."""
    from pympi import Eaf

    path = context.path
    check_file_size(path)
    try:
        document = Eaf(path, suppress_version_warning=True)
        entries = _read_tiers(document)
        metadata = json.loads(dict(document.properties).get(_METADATA_PROPERTY) or "{}")
        templates = {name: _make_template(document, name, metadata) for name in document.tiers}
        video, time_origin = _get_linked_video(document.media_descriptors, path)
    except Exception as error:  # pympi raises a plain Exception for invalid XML.
        raise ValueError(f"{path} is not a valid ELAN file: {error}") from error
    regions = [template.region for name, template in templates.items() if name in metadata]
    annotations = []
    for name, template in templates.items():
        if entries[name] and template.region is None and regions and all(regions):
            raise ValueError(
                f"{path.name}: the tier {name!r} has no region. End its name like those of the "
                f"other tiers, as in '{name} {list(regions[0] or ())}'."
            )
        for number, (start, end, text) in enumerate(entries[name], 1):
            end = start if end - start == POINT_EVENT_MILLISECONDS else end
            source = f"{path.name}, tier {name}, annotation {number}"
            annotation = replace(template, source=source, file=video)
            annotation.start = (start + time_origin) / 1000
            annotation.end = (end + time_origin) / 1000
            annotation.label = text.strip() or template.label
            annotations.append(annotation)
    context.convert_player_times(annotations)
    recordings = set(group_annotations(annotations, "region", "subject"))
    for name, template in templates.items():
        if name in metadata and (template.region, template.subject) not in recordings:
            recordings.add((template.region, template.subject))
            annotations.append(replace(template, source=path.name, file=video, label=None))
    return annotations or [Annotation(path.name, video)]


def _make_template(document: Any, tier: str, metadata: dict[str, Any]) -> Annotation:
    """Return the fields that a tier's annotations share, with the default label."""
    fields = metadata.get(tier)
    if fields is None:  # A tier that the user added inherits what all written tiers agree on.
        fields = {}
        for key in _RECORDING_FIELDS:
            values = [entry.get(key) for entry in metadata.values()]
            if values and values.count(values[0]) == len(values):
                fields[key] = values[0]
    label, region = parse_tier_name(tier)
    attributes = document.tiers[tier][2]
    template = Annotation("", None, tier=tier)
    template = replace(template, **{key: fields[key] for key in _METADATA_FIELDS if key in fields})
    template.label = template.label or label
    template.extra_columns = normalize_extra_columns(fields.get(_EXTRA_COLUMNS_KEY, {}))
    template.region = region or (tuple(template.region) if template.region else None)
    template.subject = attributes.get("PARTICIPANT") or None
    template.rater = attributes.get("ANNOTATOR") or None
    return template


def _read_tiers(document: Any) -> dict[str, list[tuple[float, float, str]]]:
    """Return the sorted (start, end, text) of each tier's annotations, in milliseconds."""
    slot_times = _interpolate_time_slots(document)
    intervals: dict[str, Interval] = {}
    children: dict[str, list[list[str]]] = defaultdict(list)
    for aligned, references, *_ in document.tiers.values():
        for identifier, (start_slot, end_slot, *_) in aligned.items():
            intervals[identifier] = slot_times[start_slot], slot_times[end_slot]
        for parent, siblings in _order_references(references).items():
            children[parent].append(siblings)
    # The annotations of a symbolic subdivision divide the interval of their parent equally.
    pending = list(intervals)
    while pending:
        parent = pending.pop()
        for siblings in children.pop(parent, []):
            edges = np.linspace(*intervals[parent], len(siblings) + 1).tolist()
            intervals.update(zip(siblings, pairwise(edges), strict=True))
            pending += siblings
    return {
        name: sorted(
            [(*intervals[key], entry[2]) for key, entry in aligned.items()]
            + [(*intervals[key], entry[1]) for key, entry in references.items()]
        )
        for name, (aligned, references, *_) in document.tiers.items()
    }


def _order_references(references: dict[str, Any]) -> dict[str, list[str]]:
    """Return the children of each parent in a tier, in the order of PREVIOUS_ANNOTATION."""
    successors = {previous: key for key, (_, _, previous, *_) in references.items() if previous}
    siblings = defaultdict(list)
    for first_key, (parent, _, previous, *_) in references.items():
        key = None if previous else first_key
        while key is not None:
            siblings[parent].append(key)
            key = successors.get(key)
    return siblings


def _interpolate_time_slots(document: Any) -> dict[str, float]:
    """Return the time of each slot. As in ELAN, unaligned slots are spaced evenly."""
    times = dict(document.timeslots)
    for aligned, *_ in document.tiers.values():
        successors = {start: end for start, end, *_ in aligned.values()}
        for first_slot in (slot for slot in successors if times[slot] is not None):
            slots = [first_slot, successors[first_slot]]
            while times[slots[-1]] is None and len(slots) <= len(successors):
                slots.append(successors[slots[-1]])
            if len(slots) > 2:
                slot_times = np.linspace(times[first_slot], times[slots[-1]], len(slots))
                times.update(zip(slots, slot_times.tolist(), strict=True))
    return {slot: time for slot, time in times.items() if time is not None}


def _get_linked_video(media: list[dict[str, str]], path: Path) -> tuple[str | None, float]:
    """Return the first linked video, and its time in milliseconds at ELAN's time 0."""
    if not media:
        return None, 0.0
    videos = [entry for entry in media if not entry.get("MIME_TYPE", "").startswith("audio")]
    descriptor = (videos or media)[0]
    relative_url = descriptor.get("RELATIVE_MEDIA_URL") or ""
    candidates = (
        path.absolute().parent / parse_path(url) for url in (relative_url, unquote(relative_url))
    )
    existing = (str(candidate) for candidate in candidates if relative_url and candidate.exists())
    return next(existing, descriptor["MEDIA_URL"]), float(descriptor.get("TIME_ORIGIN") or 0)


def serialize_eaf(annotations: list[Annotation], labels: list[str], path: Path) -> bytes:
    """Return one video's document. Each behaviour has a tier, also those only in ``labels``."""
    from pympi.Elan import Eaf, to_adocument

    document = Eaf(author="")
    document.remove_tier("default")
    if video := annotations[0].file:
        relative_url = get_relative_path(video, path.absolute().parent)
        if relative_url is not None and not relative_url.startswith("../"):
            relative_url = f"./{relative_url}"
        mime_type = mimetypes.guess_file_type(video)[0] or "video/*"
        document.add_linked_file(path_to_url(video), relative_url, mime_type)
    tier_names: dict[tuple[Any, ...], list[str]] = defaultdict(list)
    metadata: dict[str, dict[str, Any]] = {}
    tier_ends: dict[str, int] = {}
    has_several_subjects = len({annotation.subject for annotation in annotations}) > 1

    def get_free_tier(annotation: Annotation, start: int) -> str:
        """Return a matching tier that is empty from ``start`` on, since bouts must not overlap."""
        fields = {key: getattr(annotation, key) for key in _METADATA_FIELDS}
        fields["label"] = annotation.tier or annotation.label
        names = tier_names[annotation.subject, annotation.rater, *fields.values()]
        for name in names:
            if tier_ends[name] <= start:
                return name
        title = fields["label"] or "default"
        if has_several_subjects and annotation.subject and not annotation.tier:
            title += f" ({annotation.subject})"
        title, region = parse_tier_name(title)
        suffix = f" {list(region)}" if (region := annotation.region or region) else ""
        name = (
            f"{title} ({len(metadata) + 1}){suffix}"
            if title + suffix in metadata
            else title + suffix
        )
        document.add_tier(name, part=annotation.subject, ann=annotation.rater)
        names.append(name)
        metadata[name], tier_ends[name] = fields | {_EXTRA_COLUMNS_KEY: extra_columns}, 0
        return name

    recordings = group_annotations(annotations, "subject", "rater", "group", "fps", "region")
    for members in recordings.values():
        timebase = Timebase(video, members[0].fps)
        extra_columns = merge_columns(members, find_constant_columns([members]))
        bouts = sorted((bout for bout in members if bout.label), key=lambda bout: bout.start)
        for label in labels or ([] if bouts else [""]):
            get_free_tier(replace(members[0], label=label or None, tier=None, modifier=None), 0)
        for bout in bouts:
            start, end = (
                round(1000 * timebase.seconds_to_player(t)) for t in (bout.start, bout.end)
            )
            name = get_free_tier(bout, start)
            tier_ends[name] = max(end, start + POINT_EVENT_MILLISECONDS)
            text = "" if bout.label == SUGGESTED else bout.label  # For the user to fill in.
            document.add_annotation(name, start, tier_ends[name], text)
    document.add_property(_METADATA_PROPERTY, json.dumps(metadata))
    xml = ElementTree.tostring(to_adocument(document), "UTF-8", xml_declaration=True)
    return _INVALID_XML_CHARACTER.sub(b" ", xml)
