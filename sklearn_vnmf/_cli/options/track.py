"""The options of ``track``."""

from argparse import ArgumentParser

from ._recordings import add_recording_options, add_tracker_options
from ._shared import add_overwrite_option

HELP = "measure each subject's body centre and heading in every frame"


def add_options(command: ArgumentParser) -> None:
    """Add the options to the parser of the command."""
    add = command.add_argument
    add("-o", "--output", metavar="TABLE", help="write the tracks as .csv, .tsv or .xlsx")
    add("--video", metavar="OUT", help="draw them on the video; for several, OUT is a directory")
    add("--contacts", metavar="TABLE", help="write each contact and its swap probability")
    add_tracker_options(command)
    add_recording_options(command)
    add_overwrite_option(command)
