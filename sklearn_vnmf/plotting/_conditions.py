"""The display that compares experimental conditions."""

from typing import Any

import numpy as np

from .._utils.parameter_names import format_parameter
from ..metrics._conditions import STRATUM_COLUMNS, as_rows, compare_conditions
from ._base import Display, escape_mathtext
from ._colors import get_index_color

_GROUP_WIDTH = 0.7  # Of the conditions of one behaviour or bin, relative to their spacing.
_MAX_TICKS = 20
#: The unit of a measure, by the last word of its name. {} is the table's unit of length.
_UNITS = {"distance": "{}", "speed": "{}/s", "duration": "s", "latency": "s"}


class ConditionDisplay(Display):
    """A measure in each condition: a point per animal, and the mean with its 95% interval.

    The rows of one animal are averaged first. Several behaviours or time bins lie side by side,
    each with a colour per condition.

    Parameters
    ----------
    rows : list of dict, or DataFrame
        From :func:`~sklearn_vnmf.metrics.summarize_locomotion` or
        :func:`~sklearn_vnmf.metrics.bout_table`.
    measure, by, animal, label
        As for :func:`~sklearn_vnmf.metrics.compare_conditions`. A table with several behaviours and
        several bins needs ``label``.

    See Also
    --------
    sklearn_vnmf.metrics.compare_conditions : Returns the values.

    Examples
    --------
    >>> ConditionDisplay(rows, "distance", by="treatment").plot()  # doctest: +SKIP
    """

    def __init__(
        self, rows: Any, measure: str, by: Any, *, animal: Any = None, label: Any = None
    ) -> None:
        rows = as_rows(rows)
        self.summary = compare_conditions(rows, measure, by, animal=animal, label=label)
        self.measure, self.by = measure, by
        self.unit = _UNITS.get(measure.rpartition("_")[2], "").format(rows[0].get("unit", "px"))
        varying_columns = [key for key in STRATUM_COLUMNS if len(self._list_values(key)) > 1]
        if len(varying_columns) > 1:
            raise ValueError(
                "The table has several behaviours and several time bins. Select a behaviour with "
                f"{format_parameter('label')}."
            )
        self._x_column = next(iter(varying_columns), "condition")
        self._figure_size = float(np.clip(2 + 0.55 * len(self.summary), 4, 12)), 4.0

    def _list_values(self, column: str) -> list[Any]:
        return list(dict.fromkeys(row.get(column) for row in self.summary))

    def _draw(self, ax: Any) -> None:
        conditions, ticks = self._list_values("condition"), self._list_values(self._x_column)
        has_groups = self._x_column != "condition"
        width = _GROUP_WIDTH / len(conditions) if has_groups else _GROUP_WIDTH
        handles, names = [], []
        for index, condition in enumerate(conditions):
            rows = [row for row in self.summary if row["condition"] == condition]
            offset = width * (index - (len(conditions) - 1) / 2) if has_groups else 0
            positions = [ticks.index(row[self._x_column]) + offset for row in rows]
            handles.append(self._draw_condition(ax, rows, positions, width, get_index_color(index)))
            counts = sorted({row["n_animals"] for row in rows})
            count = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
            separator = " " if has_groups else "\n"
            names.append(f"{escape_mathtext(condition)}{separator}(n = {count})")

        factors = escape_mathtext(", ".join(np.atleast_1d(self.by)))
        if has_groups:
            ax.legend(handles, names, title=factors, loc="upper left", bbox_to_anchor=(1, 1))
            names = [f"{t:g}" if isinstance(t, float) else escape_mathtext(t) for t in ticks]
        step = 1 + len(ticks) // _MAX_TICKS if self._x_column == "bin_start" else 1
        ax.set_xticks(range(0, len(ticks), step), names[::step])
        x_labels = {"condition": factors, "bin_start": "Start of the bin (s)", "label": ""}
        y_label = self.measure.replace("_", " ") + (f" ({self.unit})" if self.unit else "")
        ax.set(xlim=(-0.6, len(ticks) - 0.4), xlabel=x_labels[self._x_column])
        ax.set_ylabel(escape_mathtext(y_label[:1].upper() + y_label[1:]))
        if self._x_column != "label" and "label" in self.summary[0]:
            ax.set_title(escape_mathtext(self.summary[0]["label"]))

    def _draw_condition(
        self, ax: Any, rows: list[dict[str, Any]], positions: list[float], width: float, color: Any
    ) -> Any:
        """Draw the animals and the interval of each row, and return the handle for the legend."""
        for row, position in zip(rows, positions, strict=True):
            values = list(row["values"].values())
            offsets = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1] * width
            ax.scatter(position + offsets, values, 22, color=color, alpha=0.6, linewidths=0)
        means, highs = np.array([(row["mean"], row["high"]) for row in rows]).T
        if self._x_column == "bin_start":
            ax.plot(positions, means, color=color, lw=1)
        style = {"color": "k", "markerfacecolor": color, "capsize": 3, "elinewidth": 1}
        return ax.errorbar(positions, means, highs - means, fmt="D", **style).lines[0]
