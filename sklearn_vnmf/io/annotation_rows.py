"""Convert between annotations and the rows that ``read_annotations`` returns."""

from collections.abc import Mapping
from typing import Any

from ..timelines.segments import REGION_COLUMNS, as_timeline, get_region, is_missing
from .annotation import Annotation, group_annotations
from .extra_columns import find_constant_columns, normalize_extra_columns

_TEXT_FIELDS = "file", "subject", "tier", "rater", "group", "modifier"
_OPTIONAL_COLUMNS = (
    *("subject", "tier", "rater", "group", "fps"),
    *(*REGION_COLUMNS, "confidence", "modifier"),
)
_KNOWN_COLUMNS = {"file", "start", "end", "label", "source", *_OPTIONAL_COLUMNS}


def annotations_to_rows(annotations: list[Annotation]) -> list[dict[str, Any]]:
    """Convert annotations to dicts, with the optional columns that any of them has.

    Extra columns are included if they are constant within each recording.
    """
    rows: list[dict[str, Any]] = [
        vars(annotation) | dict(zip(REGION_COLUMNS, annotation.region or [None] * 4, strict=True))
        for annotation in annotations
    ]
    used_columns = [key for key in _OPTIONAL_COLUMNS if any(row[key] is not None for row in rows)]
    recordings = group_annotations(annotations, "file", "region", "subject", "rater").values()
    extra_keys = find_constant_columns(recordings)
    return [
        {key: row[key] for key in ("file", "start", "end", "label", *used_columns)}
        | {key: row["extra_columns"].get(key) for key in extra_keys}
        | {"source": row["source"]}
        for row in rows
    ]


def rows_to_annotations(rows: list[Mapping[str, Any]]) -> list[Annotation]:
    """Validate and convert rows like those of ``read_annotations``."""
    annotations = []
    for index, row in enumerate(rows):
        values = {key: value for key, value in row.items() if not is_missing(value)}
        texts = {str(key): str(value) for key, value in values.items()}
        source = texts.get("source", f"row {index}")
        ((start, end, label, _),) = as_timeline([row], source)
        text_fields: dict[str, Any] = {name: texts.get(name) for name in _TEXT_FIELDS}
        extra_cells = {key: text for key, text in texts.items() if key not in _KNOWN_COLUMNS}
        annotation = Annotation(
            source,
            start=start,
            end=end,
            label=None if label is None else str(label),
            fps=values.get("fps"),
            region=get_region(row),
            confidence=values.get("confidence"),
            variables=texts,
            extra_columns=normalize_extra_columns(extra_cells),
            **text_fields,
        )
        annotations.append(annotation)
    return annotations
