"""The options of ``annotate``."""

from argparse import ArgumentParser

from ._recordings import add_cache_option, add_recording_options
from ._shared import add_duration_option, add_seed_option
from ._values import make_integer_parser, parse_positive_float

HELP = "label suggested segments in the browser, and train a model meanwhile"
_MAX_PORT = 65535


def add_options(command: ArgumentParser) -> None:
    """Add the options to the parser of the command."""
    add = command.add_argument
    add(
        "-o",
        "--output",
        metavar="LABELS",
        required=True,
        help="the .csv file of the labels; an existing one is resumed",
    )
    add_duration_option(command)
    add(
        "--bin",
        dest="bin_seconds",
        type=parse_positive_float,
        metavar="SECONDS",
        help="split the exported bout table into time bins",
    )
    add_cache_option(command, "crops and features", "the user's cache directory")
    add_seed_option(command)
    add(
        "--port",
        type=make_integer_parser(0, _MAX_PORT),
        default=0,
        metavar="N",
        help="the port on 127.0.0.1 (default: any free port)",
    )
    add("--no-browser", action="store_true", help="only print the address of the page")
    add_recording_options(command)
