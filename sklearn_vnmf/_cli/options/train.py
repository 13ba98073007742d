"""The options of ``train``."""

from argparse import ArgumentParser

from ._shared import SOURCE_HELP, add_fit_options, add_overwrite_option

HELP = "fit a model on all data and save it"


def add_options(command: ArgumentParser) -> None:
    """Add the options to the parser of the command."""
    add = command.add_argument
    add("sources", nargs="+", metavar="SOURCE", help=SOURCE_HELP)
    add("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    add_fit_options(command)
    add_overwrite_option(command)
