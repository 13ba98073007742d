"""The options of ``compare``."""

from argparse import ArgumentParser

from ._shared import add_overwrite_option

HELP = "compare conditions in tables of locomotion or of bouts"


def add_options(command: ArgumentParser) -> None:
    """Add the options to the parser of the command."""
    add = command.add_argument
    add("tables", nargs="+", metavar="TABLE", help="from locomotion -o or predict --bouts")
    add(
        "--by",
        nargs="+",
        required=True,
        metavar="COLUMN",
        help="the columns that define the conditions, such as treatment",
    )
    add(
        "--measure",
        nargs="+",
        metavar="COLUMN",
        help="the columns to compare (default: distance, or total_duration)",
    )
    add("--animal", nargs="+", metavar="COLUMN", help="identifies an animal (default: subject)")
    add("--label", metavar="NAME", help="keep only this behaviour of a table of bouts")
    add("-o", "--output", metavar="IMAGE", help="draw the comparison as .png, .jpg, .pdf or .svg")
    add_overwrite_option(command)
