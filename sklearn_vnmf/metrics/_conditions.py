"""Compare a measure between experimental conditions, with the animal as the unit of analysis."""

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..timelines.labels import is_identity, make_group_key, make_label_key, unify_name_spellings
from ..timelines.segments import as_rows, is_missing
from ._intervals import CONFIDENCE_LEVEL

#: The columns whose values are compared separately, and never averaged.
STRATUM_COLUMNS = "label", "bin_start"
IDENTITY_COLUMNS = "recording", "file", "arena", "animal", "subject"


def compare_conditions(
    rows: Any, measure: str, by: Any, *, animal: Any = None, label: Any = None
) -> list[dict[str, Any]]:
    """Return the mean of a measure in each condition, with the animal as the unit of analysis.

    The rows of one animal in one condition, such as its sessions, are averaged first, so that they
    do not count as independent. Behaviours and time bins are kept apart. Rows in which the measure
    is missing, such as the latency to a zone that was never entered, are omitted.

    Parameters
    ----------
    rows : list of dict, or DataFrame
        From :func:`summarize_locomotion` or :func:`bout_table`.
    measure : str
        The numeric column, such as ``"distance"`` or ``"total_duration"``.
    by : str or list of str
        The columns that define the conditions, such as ``"treatment"``.
    animal : str or list of str, default=None
        The columns that identify an animal. By default, ``animal`` or else ``subject``; a missing
        name, or a generated one such as ``track_1``, applies only within its ``recording``. It is
        required if all arenas have the same several subjects, such as "resident" and "intruder".
    label : str, default=None
        Keep only this behaviour of a table of bouts. Ignored for other tables.

    Returns
    -------
    list of dict
        A row for each condition, behaviour and bin: ``condition``; ``label`` and ``bin_start`` if
        the table has them; ``n_animals``; the ``mean``, its 95% confidence interval from Student's
        t distribution, ``low`` to ``high``, which is NaN for one animal; and ``values``, a dict
        with the value of each animal.

    See Also
    --------
    sklearn_vnmf.plotting.ConditionDisplay : Draws the result.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import compare_conditions
    >>> sessions = [("m1", 10), ("m1", 14), ("m2", 20)]
    >>> rows = [{"subject": name, "dose": "low", "distance": cm} for name, cm in sessions]
    >>> (row,) = compare_conditions(rows, "distance", "dose")
    >>> row["n_animals"], row["mean"], row["values"]
    (2, 16.0, {'m1': 12.0, 'm2': 20.0})
    """
    rows = as_rows(rows)
    headings = list(dict.fromkeys(key for row in rows for key in row))
    _as_columns(measure, "measure", headings)
    condition_columns = _as_columns(by, "by", headings)
    animal_columns = None if animal is None else _as_columns(animal, "animal", headings)
    if label is not None and "label" in headings:
        rows = _select_label(rows, label)
    rows = _select_rows_with_condition(rows, condition_columns)
    if len(units := {row["unit"] for row in rows if "unit" in row}) > 1:
        raise ValueError(f"The rows mix the units {format_list(sorted(map(str, units)))}.")

    if animal is None:
        _check_not_roles(rows)

    conditions = _name_conditions(rows, condition_columns)
    stratum_columns = [name for name in STRATUM_COLUMNS if name in headings]
    samples: dict[tuple[Any, ...], Any] = defaultdict(lambda: defaultdict(list))
    spellings: dict[str, str] = {}
    for index, (row, condition) in enumerate(zip(rows, conditions, strict=True)):
        animals = samples[condition, *map(row.get, stratum_columns)]
        if not is_missing(row.get(measure)):
            name = _identify_animal(row, animal_columns, index)
            name = spellings.setdefault(make_group_key(name), name)
            animals[name].append(_as_number(row[measure], measure))
    keys = "condition", *stratum_columns
    return [
        dict(zip(keys, values, strict=True)) | _summarize_animals(animals)
        for values, animals in samples.items()
    ]


def _as_columns(names: Any, parameter: str, headings: Sequence[str]) -> list[str]:
    names = [names] if isinstance(names, str) else list(names)
    if not names or not set(names) <= set(headings):
        raise ValueError(
            f"{format_parameter(parameter)} must be among the columns {format_list(headings, 60)}; "
            f"got {format_list(map(repr, names))}."
        )
    return names


def _select_label(rows: list[Mapping[str, Any]], label: Any) -> list[Mapping[str, Any]]:
    selected_rows = [r for r in rows if make_label_key(r.get("label")) == make_label_key(label)]
    if not selected_rows:
        labels = format_list(dict.fromkeys(row.get("label") for row in rows), 40)
        raise ValueError(f"{format_parameter('label')} must be one of {labels}; got {label!r}.")
    return selected_rows


def _select_rows_with_condition(
    rows: list[Mapping[str, Any]], columns: list[str]
) -> list[Mapping[str, Any]]:
    selected_rows = [row for row in rows if not any(is_missing(row.get(key)) for key in columns)]
    if not selected_rows:
        raise ValueError(f"No row has a value for {format_list(columns)}.")
    if omitted_count := len(rows) - len(selected_rows):
        message = f"Ignored {omitted_count} rows without a value for {format_list(columns)}."
        warnings.warn(message, stacklevel=3)
    return selected_rows


def _name_conditions(rows: list[Mapping[str, Any]], columns: list[str]) -> list[str]:
    """Return each row's condition, and warn about the spellings that count as one."""
    values_by_column = []
    for column in columns:
        values, notes = unify_name_spellings([row[column] for row in rows], "condition")
        values_by_column.append(values)
        for note in notes:
            warnings.warn(note, stacklevel=3)
    return list(map(", ".join, zip(*values_by_column, strict=True)))


def _check_not_roles(rows: list[Mapping[str, Any]]) -> None:
    """Raise ValueError if all arenas have the same several subjects, which may then be roles."""
    subjects = defaultdict(set)
    for row in rows:
        subject = row.get("subject")
        is_named = not is_missing(subject) and is_identity(str(subject))
        if is_named and is_missing(row.get("animal")):
            subjects[str(row.get("file")), str(row.get("arena"))].add(str(subject))
    names = set().union(*subjects.values())
    if len(subjects) > 1 and len(names) > 1 and all(value == names for value in subjects.values()):
        raise ValueError(
            f"Every arena has the subjects {format_list(sorted(names))}. Pass "
            f"{format_parameter('animal', 'recording')} if these are roles of different animals, "
            f"or {format_parameter('animal', 'subject')} if they are the same animals."
        )


def _identify_animal(row: Mapping[str, Any], columns: list[str] | None, index: int) -> str:
    if columns is not None:
        if any(is_missing(row.get(key)) for key in columns):
            raise ValueError(f"Row {index + 1} has no value for {format_list(columns)}.")
        return _join_cells(row, columns)
    cells = {key: str(row[key]) for key in IDENTITY_COLUMNS if not is_missing(row.get(key))}
    for key in "animal", "subject":
        if is_identity(cells.get(key)):
            return cells[key]
    if "recording" not in cells and "file" not in cells:
        raise ValueError(
            f"Row {index + 1} names no subject or recording. Name the column that identifies the "
            f"animals with {format_parameter('animal')}."
        )
    return ", ".join(dict.fromkeys(cells.values()))


def _join_cells(row: Mapping[str, Any], columns: Sequence[str]) -> str:
    return ", ".join(str(row[key]) for key in columns)


def _as_number(value: Any, measure: str) -> float:
    try:
        return float(value)
    except TypeError, ValueError:
        raise ValueError(f"The column {measure!r} must be numeric, got {value!r}.") from None


def _summarize_animals(animals: Mapping[str, list[float]]) -> dict[str, Any]:
    values = {name: float(np.mean(samples)) for name, samples in animals.items()}
    means, count = list(values.values()), len(values)
    mean = float(np.mean(means)) if count else math.nan
    radius = math.nan
    if count > 1:
        quantile = stats.t.ppf((1 + CONFIDENCE_LEVEL) / 2, count - 1)
        radius = float(quantile * np.std(means, ddof=1) / math.sqrt(count))
    interval = {"low": mean - radius, "high": mean + radius}
    return {"n_animals": count, "mean": mean, **interval, "values": values}
