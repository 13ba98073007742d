"""SimBA's tables in project_folder/csv/targets_inserted and machine_results.

They have a frame index, the columns BODYPART_x, _y and _p, the features, and finally a column of
0 and 1 for each behaviour. In machine_results, Probability_BEHAVIOUR precedes each of these.
"""

import configparser
import re
from contextlib import suppress
from itertools import dropwhile, takewhile
from pathlib import Path

from ..annotation import Annotation
from ..context import ReadContext
from ..frame_labels import (
    BINARY_VALUES,
    indicators_to_annotations,
    read_binary_indicators,
    read_required_times,
)
from ..headings import normalize_heading
from ..numbers import is_numeric
from ..spreadsheets import Sheet, cell_to_text
from ..table import Table, iter_header_candidates, make_table

#: Columns that may consist of 0 and 1 without being behaviours.
_FEATURE_HEADING = re.compile(r".*(_[xyp]|[ _]in[ _]zone|[ _]facing)|low_prob_detections.*")


def find_table(sheet: Sheet) -> Table | None:
    """Match a header with the three columns of a body part, after at most a frame index."""
    for index, headings in iter_header_candidates(sheet):
        names = [cell_to_text(heading).casefold() for heading in headings[:4]]
        has_index = normalize_heading(names[0]) in ("", "unnamed0", "scorer")
        names = names[has_index:][:3]
        if names and names == [f"{names[0][:-2]}_{suffix}" for suffix in "xyp"]:
            columns = {"time": 0} if has_index else {}
            return make_table(sheet, index, columns, is_machine_written=True)
    return None


def read_table(table: Table, context: ReadContext) -> list[Annotation]:
    """Read the behaviours. Frames that the index omits are unscored."""
    project_directory = context.finder.source_path.parent.parent.parent
    if (project_directory / "project_config.ini").is_file():
        context.finder.directories.append(project_directory / "videos")
    columns = _find_behaviour_columns(table, _read_classifier_names(project_directory))
    if not columns:
        raise table.make_error(
            table.header,
            "this SimBA table has no behaviour columns; use one from targets_inserted",
        )
    times = read_required_times(table, is_frames=True) if "time" in table.columns else None
    return indicators_to_annotations(
        table, read_binary_indicators(table, columns), times, context, step=1
    )


def _read_classifier_names(project_directory: Path) -> list[str]:
    """Return the behaviours in the project's configuration, or none if it cannot be read."""
    parser = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error, UnicodeError):
        parser.read(project_directory / "project_config.ini", encoding="utf-8")
        return [
            name for key, name in parser.items("SML settings") if key.startswith("target_name_")
        ]
    return []


def _find_behaviour_columns(table: Table, classifier_names: list[str]) -> list[int]:
    """Return the columns that SimBA declares as behaviours, or else the trailing binary ones."""
    columns = table.list_unused_columns()
    declared_columns = [
        column
        for column in columns
        if table.headings[column] in classifier_names
        or f"Probability_{table.headings[column]}" in table.headings
    ]

    def is_behaviour(column: int) -> bool:
        is_feature = _FEATURE_HEADING.fullmatch(table.headings[column].casefold())
        return not is_feature and set(table.get_values(column)) <= BINARY_VALUES

    def is_comment(column: int) -> bool:
        return not any(map(is_numeric, table.get_values(column)))

    candidates = dropwhile(is_comment, reversed(columns))
    return declared_columns or sorted(takewhile(is_behaviour, candidates))
