"""The name-motifs command."""

from argparse import Namespace
from collections import defaultdict
from typing import Any

from ..datasets import read_annotations, write_annotations
from ..io.motif_names import name_motifs, parse_motif
from ..io.table_writer import TABLE_SUFFIXES
from ..timelines.segments import UNSCORED, Segment, list_behaviours
from .formatting import blocks_to_text
from .messages import escape_text
from .outputs import Output, check_outputs


def run_command(options: Namespace) -> None:
    """Write the timelines with each motif replaced by its name. No video is decoded."""
    output = Output("--output", options.output, TABLE_SUFFIXES)
    check_outputs([output], [options.timelines, options.names], options.overwrite)
    recordings = defaultdict(list)
    for row in read_annotations(options.timelines):
        if row["label"] not in (None, UNSCORED):
            parse_motif(row["label"], row["source"])  # Its error then names the row.
        columns = {key: row[key] for key in row if key not in ("source", *Segment._fields)}
        recordings[tuple(columns.items())].append((row["start"], row["end"], row["label"]))
    timelines = name_motifs(list(recordings.values()), options.names)
    rows = [
        dict(columns) | segment._asdict()
        for columns, timeline in zip(recordings, timelines, strict=True)
        for segment in timeline
    ]
    write_annotations(options.output, rows, overwrite=options.overwrite)

    table: list[tuple[Any, ...]] = [("label", "bouts", "seconds")]
    for label in *list_behaviours(timelines), None, UNSCORED:
        durations = [row["end"] - row["start"] for row in rows if row["label"] == label]
        table.append((label or "background", len(durations), float(sum(durations))))
    print(f"{blocks_to_text([table])}\n\nSaved {escape_text(options.output)}.")
