"""The options of ``locomotion``."""

from argparse import ArgumentParser, ArgumentTypeError
from functools import partial

from ._recordings import add_arena_options, add_fps_option, add_subject_options, add_tracker_options
from ._shared import add_overwrite_option
from ._values import parse_non_negative_float, parse_positive_float

HELP = "measure distance, speed, immobility and zone visits"


def add_options(command: ArgumentParser) -> None:
    """Add the options to the parser of the command."""
    add = command.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE",
        help="videos, directories or tables of videos; or track files",
    )
    add("-o", "--output", metavar="TABLE", help="write all measures as .csv, .tsv or .xlsx")
    add("--trajectories", metavar="IMAGE", help="draw each subject's path over a frame")
    add("--occupancy", metavar="IMAGE", help="draw each subject's occupancy map")
    add_tracker_options(command)
    add_fps_option(command)

    add = command.add_argument_group("for the measures").add_argument
    add_number = partial(add, type=parse_positive_float)
    add_number("--pixels-per-cm", metavar="SCALE", help="report centimetres instead of pixels")
    add_number("--bin", dest="bin_seconds", metavar="SECONDS", help="report time bins separately")
    add(
        "--zone",
        type=_parse_zone,
        action="append",
        default=[],
        metavar="NAME=SHAPE",
        help="a rectangle X,Y,W,H, a circle X,Y,R or a polygon X,Y,X,Y,X,Y,..., in pixels from "
        "the corner of each arena or in percentages of it, as in centre=25%%,25%%,50%%,50%%",
    )
    add("--zones", metavar="TABLE", help="a table with zone, x, y, and width and height or radius")
    add_number(
        "--immobility-speed",
        metavar="SPEED",
        help="in cm/s, or in pixels/s without a scale (default: 0.2 body lengths per second)",
    )
    add_number = partial(add, type=parse_non_negative_float)
    add_number(
        "--min-immobility",
        dest="min_immobility_seconds",
        metavar="SECONDS",
        help="the shortest bout of immobility (default: 1)",
    )
    add_number(
        "--smoothing",
        dest="smoothing_seconds",
        metavar="SECONDS",
        help="the standard deviation of the Gaussian filter (default: 0.07)",
    )
    add_number(
        "--min-movement",
        metavar="LENGTH",
        help="shorter displacements are jitter; in cm, or in pixels (default: estimated)",
    )
    add_arena_options(command)
    add_subject_options(command)
    add_overwrite_option(command)


def _parse_zone(text: str) -> tuple[str, str]:
    name, _, shape = text.rpartition("=")
    if not name:
        raise ArgumentTypeError(f"must be NAME=SHAPE, as in nest=10,10,80,60, got {text!r}")
    return name, shape
