"""The independent variables of BORIS and The Observer."""

import re
from collections.abc import Mapping
from functools import lru_cache

from ...timelines.segments import REGION_COLUMNS
from ..annotation import Annotation, parse_region
from ..extra_columns import normalize_extra_columns
from ..headings import match_roles, normalize_heading

#: The variable for ``Annotation.fps``. BORIS's own "FPS" only reports the video's frame rate.
FPS_VARIABLE = "fps override"
#: The normalized headings of the tools' own columns, which exports mix with the variables.
_TOOL_HEADING = re.compile(
    r"observation(date|type|duration.*)|(coding)?durations?|description|behavioralcategory"
    r"|comment(start|stop)?|image(index|filepath).*|modifiers?\d*|(date)?time(absolute|relative).*"
    r"|date(dmy|mdy|ymd)|resultcontainer|fpsoverride"
)


def apply_variables(annotation: Annotation, variables: Mapping[str, str]) -> None:
    """Fill the empty subject, rater, group, region and fps from variables with such names.

    The other variables become extra columns.
    """
    names = list(variables)
    role_names = {role: names[first] for role, (first, *_) in match_roles(names).items()}
    texts = {role: variables[name] for role, name in role_names.items()}
    used_roles = ["subject", "rater", "group"]
    for role in used_roles:
        setattr(annotation, role, getattr(annotation, role) or texts.get(role) or None)
    if set(REGION_COLUMNS) <= set(texts):
        texts["region"] = " ".join(texts[role] for role in REGION_COLUMNS)
        used_roles += REGION_COLUMNS
    try:
        annotation.region = parse_region(texts.get("region", ""))
        if fps := variables.get(FPS_VARIABLE):
            annotation.fps = float(fps.replace(",", "."))
    except ValueError as error:
        raise annotation.make_error(f"an independent variable is invalid: {error}") from None
    annotation.region_name = None if annotation.region else texts.get("region") or None
    used_names = set(map(role_names.get, [*used_roles, "region"]))
    annotation.extra_columns = normalize_extra_columns(
        {
            name: value
            for name, value in variables.items()
            if name not in used_names and not _is_tool_heading(name)
        }
    )


@lru_cache
def _is_tool_heading(name: str) -> bool:
    return _TOOL_HEADING.fullmatch(normalize_heading(name)) is not None


def format_subject_variable(name: str, subject: str) -> str:
    """Return the name of a variable that applies to one of an observation's several subjects."""
    return f"{name} [{subject}]"


def list_declared_subjects(variables: Mapping[str, str]) -> list[str]:
    """Return the subjects that have a variable such as "subject [m1]", with the value "m1"."""
    items = variables.items()
    return [value for name, value in items if name == format_subject_variable("subject", value)]


def select_variables(variables: Mapping[str, str], subject: str | None) -> dict[str, str]:
    """Return the variables of ``subject`` under their plain names, with those of all subjects."""
    shared_variables, subject_variables = dict(variables), {}
    for declared_subject in list_declared_subjects(variables):
        suffix = format_subject_variable("", declared_subject)
        for name in [name for name in shared_variables if name.endswith(suffix)]:
            if (value := shared_variables.pop(name)) and declared_subject == subject:
                subject_variables[name.removesuffix(suffix)] = value
    return shared_variables | subject_variables
