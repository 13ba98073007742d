"""The options of ``predict``."""

from argparse import ArgumentParser
from functools import partial

from ._recordings import add_cache_option, add_recording_options
from ._shared import add_device_option, add_overwrite_option
from ._values import parse_positive_float

HELP = "label videos with a saved model"


def add_options(command: ArgumentParser) -> None:
    """Add the options to the parser of the command."""
    add = command.add_argument
    add("model", metavar="MODEL", help="a model file from train")
    add_recording_options(command)
    add(
        "--format",
        choices=["text", "csv", "json"],
        default="text",
        help="the format of standard output (default: text)",
    )
    add(
        "-o",
        "--output",
        metavar="PATH",
        help="also write .csv, .tsv or .xlsx; for timelines also .boris, .eaf, or a directory "
        "with one .eaf per video",
    )
    add("--video", metavar="OUT", help="write the labelled video; for several, OUT is a directory")
    for name in "subject", "group":
        help_text = f"the {name} to record in the results: give one, or one per arena"
        add(f"--{name}", action="append", metavar="NAME", help=help_text)
    add_cache_option(command, "crops and features")
    add("--download", action="store_true", help="download the model's network if it is missing")
    add_device_option(command)

    add = command.add_argument_group("for recordings").add_argument
    add("--timeline", action="store_true", help="predict a timeline, as a segmenter always does")
    add("--empty-arena", metavar="IMAGE", help="for a segmenter: the arena without the subject")
    add_seconds = partial(add, type=parse_positive_float, metavar="SECONDS")
    add_seconds("--window", help="window of a clip classifier (default: 3/4 of a training clip)")
    add_seconds("--step", help="step between windows (default: 1/4 of a window, at most 0.5)")
    add("--bouts", metavar="FILE", help="write each behaviour's count, durations and latency")
    add_seconds("--bin", dest="bin_seconds", help="split that table into time bins")
    add_overwrite_option(command)
