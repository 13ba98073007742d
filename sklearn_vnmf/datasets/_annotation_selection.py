"""Select annotations by subject, rater or tier, among sources of which only some name one."""

from typing import Any

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..io.annotation import Annotation, filter_annotations


def select_annotations(
    annotations: list[Annotation], field_name: str, selection: Any, notes: list[str]
) -> list[Annotation]:
    """Filter the annotations, except those of files that state no value for ``field_name``."""
    if selection is None:
        return annotations
    exempt_paths = {annotation.source_path for annotation in annotations} - {
        annotation.source_path
        for annotation in annotations
        if getattr(annotation, field_name) is not None
        and not (field_name == "rater" and annotation.is_rater_implicit)
    }
    selected = filter_annotations(annotations, field_name, selection, exempt_paths)
    exempt_videos = dict.fromkeys(
        annotation.written_file or annotation.file
        for annotation in selected
        if getattr(annotation, field_name) is None and annotation.source_path in exempt_paths
    )
    if exempt_videos:
        notes.append(
            f"{format_parameter(f'{field_name}s')} does not filter the annotations of "
            f"{format_list(exempt_videos)}, whose source names no {field_name}."
        )
    # A selection among a table's raters is not meant to discard a corrected file.
    source_names = dict.fromkeys(entry.rater for entry in annotations if entry.is_rater_implicit)
    if field_name == "rater" and source_names and not any(e.is_rater_implicit for e in selected):
        notes.append(
            f"{format_parameter('raters')} excludes the sources {format_list(source_names)}. To "
            "use them, remove their videos from the other sources."
        )
    return selected
