"""The options of ``discover``."""

from argparse import ArgumentParser

from ._recordings import add_recording_options
from ._shared import add_model_options, add_overwrite_option
from ._values import parse_positive_integer

HELP = "find recurring movements in unlabelled videos"


def add_options(command: ArgumentParser) -> None:
    """Add the options to the parser of the command."""
    add = command.add_argument
    add(
        "-o",
        "--output",
        metavar="DIRECTORY",
        required=True,
        help="where to write the report, the timelines, the usage, the naming table and the model",
    )
    add(
        "--n-motifs",
        type=parse_positive_integer,
        default=25,
        metavar="N",
        help="number of motifs (default: 25)",
    )
    add_model_options(command)
    add_recording_options(command)
    add_overwrite_option(command)
