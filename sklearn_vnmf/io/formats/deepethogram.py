"""DeepEthogram's VIDEO_labels.csv and VIDEO_predictions.csv.

They have an unnamed frame index, a "background" column, and a column for each behaviour. A cell
is 1, 0, or -1 if it has not been labelled.
"""

import re

import numpy as np

from ..._utils.text import format_list
from ...timelines.segments import UNSCORED
from ..annotation import Annotation
from ..context import ReadContext
from ..frame_labels import LabelIndicator, indicators_to_annotations, read_required_times
from ..headings import normalize_heading
from ..spreadsheets import Sheet
from ..table import Table, iter_header_candidates, make_table

_FILE_NAME_SUFFIX = re.compile(r"_(labels|predictions)$", re.IGNORECASE)
_VALUES = {"0", "1", "-1"}


def find_table(sheet: Sheet) -> Table | None:
    """Match a "background" column that is the first, or follows the unnamed index."""
    for index, headings in iter_header_candidates(sheet):
        names = [normalize_heading(heading) for heading in headings[:2]]
        if names in (["", "background"], ["unnamed0", "background"]):
            has_index = True
        elif names[0] == "background" and _FILE_NAME_SUFFIX.search(sheet.path.stem):
            has_index = False
        else:
            continue
        columns = {"time": 0, "background": 1} if has_index else {"background": 0}
        return make_table(sheet, index, columns, is_machine_written=True)
    return None


def read_table(table: Table, context: ReadContext) -> list[Annotation]:
    """Read the behaviours. A frame with -1 is unscored."""
    values = {table.headings[i]: np.array(table.get_values(i)) for i in table.list_unused_columns()}
    values = {heading: cells for heading, cells in values.items() if _VALUES & set(cells)}
    for heading, cells in values.items():
        for index in np.flatnonzero(~np.isin(cells, list(_VALUES)))[:1]:
            problem = f"{heading!r} must be 0, 1 or -1, got {str(cells[index])!r}"
            raise table.make_error(table.rows[index], problem)
    # DeepEthogram fills the column of a behaviour that is added later with -1.
    unlabelled = [heading for heading, cells in values.items() if (cells == "-1").all()]
    if 0 < len(unlabelled) < len(values):
        context.notes.append(
            f"{context.path.name}: no frame is labelled for {format_list(unlabelled)}, which "
            "therefore counts as absent from this video."
        )
        values = {heading: cells for heading, cells in values.items() if heading not in unlabelled}
    indicators = [LabelIndicator(heading, cells == "1") for heading, cells in values.items()]
    if values:
        indicators.append(
            LabelIndicator(UNSCORED, np.any([cells == "-1" for cells in values.values()], axis=0))
        )
    times = read_required_times(table, is_frames=True) if "time" in table.columns else None
    if times is not None and np.array_equal(times.values, np.arange(len(table.rows))):
        times = None  # An unfiltered table must cover the whole video.
    stem = _FILE_NAME_SUFFIX.sub("", context.path.stem)
    file = context.finder.find_by_stem(stem) or stem
    return indicators_to_annotations(table, indicators, times, context, file=file, step=1)
