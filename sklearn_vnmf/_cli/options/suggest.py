"""The options of ``suggest``."""

from argparse import ArgumentParser

from ._recordings import add_recording_options
from ._shared import add_duration_option, add_model_options, add_overwrite_option, add_scored_option
from ._values import parse_positive_integer

HELP = "select the next segments to label, by active learning"


def add_options(command: ArgumentParser) -> None:
    """Add the options to the parser of the command."""
    add = command.add_argument
    add(
        "-o",
        "--output",
        metavar="PATH",
        required=True,
        help="a table, an .eaf file, or a directory for one .eaf file per video",
    )
    add(
        "--annotations",
        nargs="+",
        action="extend",
        metavar="PATH",
        help="the labels so far, such as the filled-in output of the last round",
    )
    add_scored_option(command)
    add(
        "--n-segments",
        type=parse_positive_integer,
        default=15,
        metavar="N",
        help="number of segments (default: 15)",
    )
    add_duration_option(command)
    add_model_options(command)
    add_recording_options(command)
    add_overwrite_option(command)
