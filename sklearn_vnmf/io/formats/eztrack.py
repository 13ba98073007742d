"""ezTrack's VIDEO_FreezingOutput.csv and VIDEO_LocationOutput.csv.

"Frame" counts from the first analysed frame, which only the location output states. "Freezing" is
0 or 100. The location output has a column of True and False for each region of interest.
"""

import numpy as np

from ..annotation import Annotation
from ..context import ReadContext
from ..frame_labels import (
    LabelIndicator,
    indicators_to_annotations,
    read_binary_indicators,
    read_required_times,
)
from ..headings import find_column
from ..spreadsheets import Sheet
from ..table import Table, iter_header_candidates, make_table

_MAX_MISSING_FRAMES = 5  # OpenCV may count a few frames less than there are.


def find_table(sheet: Sheet) -> Table | None:
    """Match the columns File and Frame beside a parameter of either analysis."""
    for index, headings in iter_header_candidates(sheet):
        if find_column(headings, "FreezeThresh", "Location_Thresh") is None:
            continue
        columns = {
            "file": find_column(headings, "File"),
            "time": find_column(headings, "Frame"),
            "freezing": find_column(headings, "Freezing"),
            "start_frame": find_column(headings, "Start_Frame"),
            "distance": find_column(headings, "Distance_px", "Distance"),
        }
        has_results = (columns["freezing"], columns["distance"]) != (None, None)
        if columns["time"] is not None and has_results:
            return make_table(sheet, index, columns, is_machine_written=True)
    return None


def read_table(table: Table, context: ReadContext) -> list[Annotation]:
    """Read the bouts of freezing, or the visits to each region of interest."""
    times = read_required_times(table, is_frames=True)
    if "freezing" in table.columns:
        percentages = np.array([table.require_number(row, "freezing") for row in table.rows])
        indicators = [LabelIndicator("Freezing", percentages > 0)]
        _warn_unknown_start(table, context)
    else:
        times.values[:] += [table.get_number(row, "start_frame") or 0 for row in table.rows]
        region_columns = [
            column
            for column in table.list_unused_columns()
            if column > table.columns["distance"]
            and table.headings[column] != "ROI_transition"
            and set(table.get_values(column)) <= {"true", "false"}
        ]
        indicators = read_binary_indicators(table, region_columns)
    return indicators_to_annotations(table, indicators, times, context, step=1)


def _warn_unknown_start(table: Table, context: ReadContext) -> None:
    edges = context.get_timebase(table.get_text(table.rows[0], "file")).frame_edges
    if edges is not None and len(table.rows) < len(edges) - 1 - _MAX_MISSING_FRAMES:
        context.notes.append(
            f"{context.path.name} has {len(table.rows)} rows for {len(edges) - 1} frames, and is "
            "assumed to start at frame 0. If ezTrack's 'start' was not 0, add it to 'Frame'."
        )
