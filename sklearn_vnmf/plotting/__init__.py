"""Displays in the style of scikit-learn's: an instance holds the data, and ``plot`` draws it."""

from ..timelines.colors import get_label_color
from ._agreement import BlandAltmanDisplay, ReliabilityDisplay
from ._conditions import ConditionDisplay
from ._ethogram import DurationDisplay, EthogramDisplay, TimelineDisplay
from ._explanation import ExplanationDisplay
from ._fields import ActivationDisplay, FlowDisplay
from ._locomotion import OccupancyDisplay, TrajectoryDisplay
from ._patterns import PatternDisplay
from ._sequences import EnergyDisplay, TrackDisplay, TransitionDisplay

__all__ = [
    "ActivationDisplay",
    "BlandAltmanDisplay",
    "ConditionDisplay",
    "DurationDisplay",
    "EnergyDisplay",
    "EthogramDisplay",
    "ExplanationDisplay",
    "FlowDisplay",
    "OccupancyDisplay",
    "PatternDisplay",
    "ReliabilityDisplay",
    "TimelineDisplay",
    "TrackDisplay",
    "TrajectoryDisplay",
    "TransitionDisplay",
    "get_label_color",
]
