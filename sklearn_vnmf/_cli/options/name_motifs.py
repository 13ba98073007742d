"""The options of ``name-motifs``."""

from argparse import ArgumentParser

from ._shared import add_overwrite_option

HELP = "turn motifs and their names into annotations for train"


def add_options(command: ArgumentParser) -> None:
    """Add the options to the parser of the command."""
    add = command.add_argument
    add(
        "timelines",
        metavar="TIMELINES",
        help="timelines.csv from discover, or a table from predict",
    )
    add(
        "names",
        metavar="NAMES",
        help="a table with the columns motif and name: equal names merge motifs, 'background' is "
        "none of the behaviours, and a motif without a name is not scored",
    )
    add("-o", "--output", metavar="FILE", required=True, help="the .csv, .tsv or .xlsx to write")
    add_overwrite_option(command)
