"""ELAN's export as tab-delimited text.

The default has no header. Its columns are the tier, the participant, the begin time, the end time
and the duration, each in up to four formats, and the annotation. An export of several files adds
the name and the path of each .eaf file. With a column for each tier, there is a header. Either form
may start with a line for each linked media file.
"""

import mimetypes
import re
from copy import replace
from itertools import dropwhile, product

from ..annotation import POINT_EVENT_MILLISECONDS, Annotation
from ..context import ReadContext
from ..headings import find_column, match_roles, normalize_heading
from ..spreadsheets import Row, Sheet, cell_to_text
from ..table import MAX_PREAMBLE_ROWS, Table, iter_header_candidates, make_table, strip_footer
from .elan import parse_tier_name

_MEDIA_LINE = re.compile(r'"?#(?P<url>.+?) -- offset: (?P<offset>-?\d+)')
_TIME_HEADING = re.compile(r"(begintime|endtime|duration)(hhmmssms|ssmsec|msec|pal\w*|ntsc\w*)")
_TIME_ROLES = {"begintime": "start", "endtime": "end", "duration": "duration"}
_ANNOTATION_ID = re.compile(r"\s*\[a\d+\]$")
_ROUNDING_TOLERANCE = 0.0021  # For the sum of three times that are rounded to milliseconds.


def find_table(sheet: Sheet) -> Table | None:
    """Match ELAN's time headings or, without a header, durations that equal end minus begin."""
    for index, headings in iter_header_candidates(sheet):
        columns: dict[str, int | None] = {}
        for column, heading in enumerate(headings):
            match = _TIME_HEADING.fullmatch(normalize_heading(heading))
            if match and not match[2].startswith(("pal", "ntsc")):
                columns.setdefault(_TIME_ROLES[match[1]], column)
        if "start" in columns and len(columns) > 1:
            columns["eaf_file"] = find_column(headings, "File Path", "File")
            roles = match_roles(headings)
            used_roles = (
                "subject",
                "rater",
                "group",
                *(("tier", "label") if "tier" in roles else ()),
            )
            columns |= {role: roles[role][0] for role in used_roles if role in roles}
            return make_table(sheet, index, columns, is_machine_written=True)
    return _find_headerless_table(sheet)


def _find_headerless_table(sheet: Sheet) -> Table | None:
    body = list(dropwhile(_is_preamble_row, sheet.rows))
    preamble = sheet.rows[: len(sheet.rows) - len(body)]
    if not body:
        return None
    body = strip_footer(body)
    width = max(len(row.cells) for row in body) + 1
    rows = [Row(row.number, row.cells + [""] * (width - len(row.cells))) for row in body]
    has_media_line = any(map(_match_media_line, preamble))
    # Without durations, only a media line or an empty participant column identifies the format.
    is_identified = has_media_line or all(row.cells[1] == "" for row in rows)
    time_roles = [("start", "end", "duration"), *([("start", "end")] if is_identified else [])]
    for roles, name_count, format_count in product(time_roles, (1, 2, 0), (4, 3, 2, 1)):
        columns = dict(zip(("tier", "subject"), range(name_count), strict=False))
        columns |= {role: name_count + i * format_count for i, role in enumerate((*roles, "label"))}
        if columns["label"] >= width:
            continue
        for column in range(columns["label"] + 1, width):
            if all(cell_to_text(row.cells[column]).lower().endswith(".eaf") for row in rows):
                columns["eaf_file"] = column
        headings = {column: role for role, column in columns.items()}
        header = Row(0, [headings.get(column, "") for column in range(width)])
        table = Table(sheet, preamble, header, rows[:MAX_PREAMBLE_ROWS], columns, True)
        if all(_has_consistent_times(table, row) for row in table.rows):
            # ELAN writes seconds with decimals, so integers are milliseconds.
            if all(cell_to_text(row.cells[columns["end"]]).isdigit() for row in rows):
                header.cells[columns["start"]] = "Begin Time - msec"
                header.cells[columns["end"]] = "End Time - msec"
            return replace(table, rows=rows)
    return None


def _match_media_line(row: Row) -> re.Match[str] | None:
    return _MEDIA_LINE.match(",".join(map(cell_to_text, row.cells)))


def _is_preamble_row(row: Row) -> bool:
    return sum(cell != "" for cell in row.cells) < 3 or bool(_match_media_line(row))


def _has_consistent_times(table: Table, row: Row) -> bool:
    try:
        start, end = table.require_number(row, "start"), table.require_number(row, "end")
        duration = table.require_number(row, "duration") if "duration" in table.columns else None
    except ValueError:
        return False
    return end > start and (duration is None or abs(end - start - duration) < _ROUNDING_TOLERANCE)


def read_table(table: Table, context: ReadContext) -> list[Annotation]:
    """Read the annotations. One without text has the name of its tier as its label."""
    video, offset = _read_media_line(table, context)
    tier_columns = [
        column
        for column in table.list_unused_columns()
        if not _TIME_HEADING.fullmatch(normalize_heading(table.headings[column]))
        and table.headings[column] not in ("File", "File Path")
    ]
    annotations = []
    for row in table.rows:
        template = table.make_annotation(row)
        template.file = table.get_text(row, "eaf_file") or video
        template.start = _get_seconds(table, row, "start") + offset
        if "end" in table.columns:
            template.end = _get_seconds(table, row, "end") + offset
        else:
            template.end = template.start + _get_seconds(table, row, "duration")
        if round(1000 * (template.end - template.start)) == POINT_EVENT_MILLISECONDS:
            template.end = template.start
        if "label" in table.columns:
            texts = {template.tier: table.get_text(row, "label") or ""}
        else:
            texts = {table.headings[i]: cell_to_text(row.cells[i]) for i in tier_columns}
            texts = {tier: text for tier, text in texts.items() if text or len(texts) == 1}
        for tier, text in texts.items():
            default_label, region = parse_tier_name(tier or "")
            label = (
                _ANNOTATION_ID.sub("", text) or default_label or table.require_text(row, "label")
            )
            annotations.append(replace(template, tier=tier, label=label, region=region))
    context.convert_player_times(annotations)
    return annotations


def _get_seconds(table: Table, row: Row, role: str) -> float:
    match = _TIME_HEADING.fullmatch(normalize_heading(table.get_heading(role)))
    return table.require_number(row, role) / (1000 if match and match[2] == "msec" else 1)


def _read_media_line(table: Table, context: ReadContext) -> tuple[str | None, float]:
    """Return the first linked video, and its time in seconds at ELAN's time 0."""
    matches = list(filter(None, map(_match_media_line, table.preamble)))
    if not matches:
        return None, 0.0

    def is_audio(match: re.Match[str]) -> bool:
        return (mimetypes.guess_type(match["url"])[0] or "").startswith("audio")

    match = min(matches, key=is_audio)
    offset = int(match["offset"]) / 1000
    if offset:
        context.notes.append(
            f"{context.path.name}: the media offset of {offset:g} s was added to all times. If "
            "ELAN's export has added it already, use the .eaf file instead."
        )
    return match["url"], offset
