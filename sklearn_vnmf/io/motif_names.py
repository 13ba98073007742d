"""The table that names motifs, and the annotations that follow from it."""

import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..timelines.labels import casefold_name, unify_name_spellings
from ..timelines.segments import (
    BACKGROUND,
    UNSCORED,
    Segment,
    Timeline,
    as_named_timelines,
    is_missing,
    list_behaviours,
)
from .headings import find_column
from .paths import is_path
from .spreadsheets import read_sheets
from .table import MISSING_VALUES, iter_header_candidates, make_table

_MOTIF_PATTERN = re.compile(r"(?:motif[ _]?)?(\d{1,9})")


def name_motifs(timelines: Any, names: Any) -> list[Timeline]:
    """Replace each motif by its name, and merge adjacent bouts of equal names.

    Parameters
    ----------
    timelines : list of timelines
        As predicted by :func:`make_motif_segmenter`.
    names : dict or path
        The name of each motif, by its label or number; or a CSV, TSV or Excel table with the
        columns ``motif`` and ``name``. Motifs with equal names become one behaviour, regardless of
        case. The name ``background`` states that a motif is none of the behaviours. A motif that is
        absent or has an empty name becomes ``UNSCORED``, since it may contain any behaviour.

    Returns
    -------
    list of timelines
        Without confidences. They serve as y of :func:`make_segmenter`, or can be saved with
        :func:`~sklearn_vnmf.datasets.write_annotations`.

    Examples
    --------
    >>> from sklearn_vnmf import name_motifs
    >>> timeline = [(0, 2, "motif 01"), (2, 3, "motif 02"), (3, 5, "motif 03")]
    >>> (named,) = name_motifs([timeline], {1: "walk", 2: "walk"})
    >>> [segment[:3] for segment in named]
    [(0.0, 3.0, 'walk'), (3.0, 5.0, '(not scored)')]
    """
    timelines = list(as_named_timelines(timelines, "timelines").values())
    name_by_number = _validate_names(names)
    new_labels = {None: None, UNSCORED: UNSCORED}
    for label in list_behaviours(timelines):
        new_labels[label] = name_by_number.get(parse_motif(label, "timelines"), UNSCORED)
    if set(new_labels.values()) <= {None, UNSCORED}:
        raise ValueError(
            f"{names if is_path(names) else 'names'} gives none of the motifs in the timelines the "
            "name of a behaviour. Fill in at least one name."
        )
    return [_relabel_timeline(timeline, new_labels) for timeline in timelines]


def _relabel_timeline(timeline: Timeline, new_labels: Mapping[Any, Any]) -> Timeline:
    merged: Timeline = []
    for start, end, motif, _ in sorted(timeline, key=lambda segment: segment[:2]):
        if merged and merged[-1].end == start and merged[-1].label == new_labels[motif]:
            start = merged.pop().start
        merged.append(Segment(start, end, new_labels[motif]))
    return merged


def parse_motif(label: Any, location: str) -> int:
    """Return the number of a motif, given as "motif 03", "motif 3" or 3."""
    match = _MOTIF_PATTERN.fullmatch(casefold_name(label))
    if match is None:
        raise ValueError(f"{location}: expected a motif such as 'motif 03', got {label!r}.")
    return int(match[1])


def _validate_names(names: Any) -> dict[int, str | None]:
    """Return the label of each named motif by its number."""
    if is_path(names):
        entries = list(_read_names(Path(names).expanduser()))
    elif isinstance(names, Mapping):
        entries = [("names", motif, name) for motif, name in names.items()]
    else:
        raise ValueError(f"names must be a dict or the path of a table, got {names!r}.")
    texts = ["" if is_missing(name) else name for *_, name in entries]
    spellings, notes = unify_name_spellings(texts, "class")
    for note in notes:
        warnings.warn(note, stacklevel=3)
    labels: dict[int, str | None] = {}
    for (location, motif, _), name in zip(entries, spellings.tolist(), strict=True):
        label = _name_to_label(name)
        if labels.setdefault(parse_motif(motif, location), label) != label:
            raise ValueError(f"{location}: {motif!r} is listed twice, with different names.")
    return labels


def _name_to_label(name: str) -> str | None:
    if name.casefold() in ("background", BACKGROUND):
        return None
    return UNSCORED if name.casefold() in {UNSCORED, "?", *MISSING_VALUES} else name


def _read_names(path: Path) -> Iterator[tuple[str, str, str | None]]:
    """Yield the location, the motif and the name of each row of a naming table."""
    for sheet in read_sheets(path):
        for index, headings in iter_header_candidates(sheet):
            columns = {role: find_column(headings, role) for role in ("motif", "name")}
            if None not in columns.values():
                table = make_table(sheet, index, columns)
                for row in table.rows:
                    motif = table.require_text(row, "motif")
                    yield sheet.format_location(row), motif, table.get_text(row, "name")
                return
    raise ValueError(f"{path} must have the columns 'motif' and 'name'.")
