"""The parser of the command line."""

import pkgutil
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from importlib import import_module

from .. import __version__
from . import options as command_options
from .options._shared import add_common_options


def build_parser() -> ArgumentParser:
    """Build the parser of all commands."""
    parser = ArgumentParser(
        prog="sklearn-vnmf",
        description="Classify actions, segment behaviour and track animals in video.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name in _list_commands():
        module = import_module(f"{command_options.__name__}.{name}")
        description = f"{module.HELP[0].upper()}{module.HELP[1:]}."
        command = commands.add_parser(
            name.replace("_", "-"), help=module.HELP, description=description
        )
        module.add_options(command)
        add_common_options(command)
        option_names = {
            action.dest: action.option_strings[-1].replace("--no-", "--")
            for action in command._actions
            if action.option_strings
        }
        command.set_defaults(option_names=option_names)
    return parser


def reject_options(options: Namespace, names: Iterable[str], reason: str) -> None:
    """Raise a ValueError that gives ``reason`` if any of the options ``names`` is set."""
    for name in names:
        if getattr(options, name, None):
            raise ValueError(f"{options.option_names[name]} {reason}.")


def _list_commands() -> list[str]:
    modules = pkgutil.iter_modules(command_options.__path__)
    return [module.name for module in modules if not module.name.startswith("_")]
