"""The options of ``evaluate``."""

from argparse import ArgumentParser

from ._shared import SOURCE_HELP, add_fit_options, add_overwrite_option
from ._values import make_integer_parser

HELP = "cross-validate and print scores"


def add_options(command: ArgumentParser) -> None:
    """Add the options to the parser of the command."""
    add = command.add_argument
    add("sources", nargs="*", metavar="SOURCE", help=f"{SOURCE_HELP} (default: simulated clips)")
    add("--recordings", action="store_true", help="without a source: simulate recordings")
    add(
        "--folds",
        dest="n_folds",
        type=make_integer_parser(2),
        metavar="N",
        help="maximum number of folds (default: one per group, or 5)",
    )
    add("--report", metavar="FILE", help="also write an HTML report")
    add("--predictions", metavar="FILE", help="write the predictions as .csv, .tsv or .xlsx")
    add_fit_options(command)
    add_overwrite_option(command)
