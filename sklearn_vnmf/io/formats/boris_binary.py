"""The behaviours binary table of BORIS, which it saves as NAME_SUBJECT.tsv.

It has a column "time" and a column for each behaviour, repeated for each of its modifiers. The
column of a point behaviour counts its events in each time step.
"""

import numpy as np

from ..annotation import Annotation
from ..context import ReadContext
from ..frame_labels import LabelIndicator, indicators_to_annotations, read_required_times
from ..spreadsheets import Sheet
from ..table import Table, make_table
from . import generic
from .boris import NO_SUBJECT


def find_table(sheet: Sheet) -> Table | None:
    """Match "time" followed only by counts, in a file whose name may end with a subject."""
    if not sheet.rows or sheet.rows[0].cells[0] != "time" or "_" not in sheet.path.stem:
        return None
    generic_table = generic.find_table(sheet)
    if generic_table is None or generic_table.columns != {"time": 0}:
        return None
    table = make_table(sheet, 0, {"time": 0}, is_machine_written=True)
    values = (value for i in table.list_unused_columns() for value in set(table.get_values(i)))
    return table if all(value.isdecimal() for value in values) else None


def read_table(table: Table, context: ReadContext) -> list[Annotation]:
    """Read the table. Unless its name consists of a video and a subject, it is a generic table."""
    names = _parse_file_name(context)
    if names is None:
        table.is_machine_written = False
        return generic.read_table(table, context)
    counts: dict[str, list[np.ndarray]] = {}
    for column in table.list_unused_columns():
        values = np.array(table.get_values(column)).astype(int)
        counts.setdefault(table.headings[column], []).append(values)
    indicators = [
        LabelIndicator(label, np.sum(columns, axis=0), is_point=True)
        if np.max(columns) > 1
        else LabelIndicator(label, np.any(columns, axis=0))
        for label, columns in counts.items()
    ]
    file, subject = names
    times = read_required_times(table)
    annotations = indicators_to_annotations(
        table, indicators, times, context, file=file, is_player_clock=True
    )
    for annotation in annotations:
        annotation.subject = subject
    return annotations


def _parse_file_name(context: ReadContext) -> tuple[str, str | None] | None:
    """Return the video and the subject in the file's name, or None if it has another form."""
    stem, finder = context.path.stem, context.finder
    if stem.endswith(f"_{NO_SUBJECT}"):
        name = stem.removesuffix(f"_{NO_SUBJECT}")
        return finder.find_by_stem(name) or name, None
    if finder.find_by_stem(stem):
        return None
    for index in reversed([index for index, character in enumerate(stem) if character == "_"]):
        name, subject = stem[:index], stem[index + 1 :]
        # A number more likely continues the name of a missing video, as in mouse_2.
        if name and not subject[:1].isdigit() and (video := finder.find_by_stem(name)):
            return video, subject
    return None
