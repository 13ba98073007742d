"""Timelines and trajectories of simulated animals in a rectangular arena.

Points are complex numbers x + iy in nominal body lengths, with y pointing down. Angles are radians.
"""

import cmath
import math
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ..timelines.segments import Segment, Timeline
from ._simulated_timelines import sample_timeline

SOLITARY_ACTIONS = "run", "turn", "groom", "rear"
SOCIAL_ACTIONS = "follow", "sniff"

_SOCIAL_BOUT_SECONDS = 4.0, 7.0
_SOCIAL_PAUSE_SECONDS = 3.0, 8.0
_MIN_BOUT_SECONDS = 1.0
_STEPS_PER_SECOND = 30
_RESPONSE_SECONDS = 0.1  # The time constant of the speed and of the angular velocity.
_RUN_SPEED = 1.4
_TURN_RATE = 2.6
_WALL_MARGIN = 0.7  # The minimum distance from a body centre to an edge of the frame.
_FOLLOW_DISTANCE = 1.3
_SPINE_OFFSETS = -0.22, 0.05, 0.33  # The centres of the discs that collide.
_DISC_DIAMETER = 0.3


class Trajectory(NamedTuple):
    """The movement of one animal, sampled at the frame times."""

    timeline: Timeline
    positions: np.ndarray
    headings: np.ndarray  #: Unwrapped.
    angular_velocities: np.ndarray


@dataclass
class _Agent:
    """The mutable state of one animal."""

    timeline: Timeline
    position: complex
    heading: float
    speed_factor: float
    waypoint: complex
    turn_sign: int = 1
    speed: float = 0.0
    angular_velocity: float = 0.0
    bout_index: int = 0

    def get_label(self, time: float) -> str | None:
        """Return the action at ``time``, which must not decrease between calls."""
        while self.bout_index < len(self.timeline):
            bout = self.timeline[self.bout_index]
            if time < bout.end:
                return bout.label if time >= bout.start else None
            self.bout_index += 1
        return None

    def start_sniffing(self, time: float) -> None:
        """Relabel the current bout as "sniff" from ``time`` on."""
        bout = self.timeline[self.bout_index]
        parts = bout._replace(end=time), Segment(time, bout.end, "sniff")
        self.timeline[self.bout_index : self.bout_index + 1] = [
            part for part in parts if part.end > part.start
        ]

    def compute_spine(self) -> list[complex]:
        """Return the centres of the collision discs, from rump to head."""
        return [self.position + cmath.rect(offset, self.heading) for offset in _SPINE_OFFSETS]


def sample_animal_timelines(
    actions: list[str],
    animal_count: int,
    duration: float,
    pause_range: tuple[float, float],
    rng: np.random.RandomState,
) -> list[Timeline]:
    """Sample the social bouts, and fill the time between them with each animal's solitary bouts.

    A "sniff" is scheduled as an "approach", which ``simulate_trajectories`` splits at the contact.
    """
    social_labels = [label for label in actions if label in SOCIAL_ACTIONS]
    solitary_labels = [label for label in actions if label in SOLITARY_ACTIONS]
    social_bouts = sample_timeline(
        social_labels, duration, _SOCIAL_PAUSE_SECONDS, rng, _SOCIAL_BOUT_SECONDS
    )
    timelines: list[Timeline] = [[] for _ in range(animal_count)]
    for bout in social_bouts:
        actor, recipient = rng.permutation(2)
        if bout.label == "follow":
            timelines[actor].append(bout)
            timelines[recipient].append(bout._replace(label="run"))
        else:
            timelines[actor].append(bout._replace(label="approach"))
    edges = [0.0, *(time for bout in social_bouts for time in (bout.start, bout.end)), duration]
    for timeline, (start, end) in product(timelines, list(pairwise(edges))[::2]):
        for bout in sample_timeline(solitary_labels, end - start, pause_range, rng):
            bout_start, bout_end = round(start + bout.start, 6), round(start + bout.end, 6)
            if end == duration or bout_end - bout_start >= _MIN_BOUT_SECONDS:
                timeline.append(Segment(bout_start, min(bout_end, end), bout.label))
    return [sorted(bout for bout in timeline if bout.end > bout.start) for timeline in timelines]


def simulate_trajectories(
    timelines: list[Timeline], times: np.ndarray, arena_size: complex, rng: np.random.RandomState
) -> list[Trajectory]:
    """Integrate the steering of one or two animals, at a step that is independent of ``times``."""
    agents: list[_Agent] = []
    for timeline in timelines:
        position = _sample_waypoint(arena_size, agents, rng)
        heading, speed_factor = rng.uniform(0, 2 * np.pi), rng.uniform(0.85, 1.15)
        agents.append(_Agent(list(timeline), position, heading, speed_factor, waypoint=position))
    step_times = np.arange(math.ceil(times[-1] * _STEPS_PER_SECOND) + 1) / _STEPS_PER_SECOND
    states = np.empty((len(agents), 3, len(step_times)), complex)
    for step, time in enumerate(step_times.tolist()):
        for index, agent in enumerate(agents):
            states[index, :, step] = agent.position, agent.heading, agent.angular_velocity
            partner = agents[1 - index] if len(agents) == 2 else None
            speed, angular_velocity = _choose_velocity(agent, partner, time, arena_size, rng)
            _advance_agent(agent, partner, speed, angular_velocity, arena_size)
    trajectories = []
    for agent, state in zip(agents, states, strict=True):
        positions, headings, rates = (np.interp(times, step_times, values) for values in state)
        trajectories.append(Trajectory(agent.timeline, positions, headings.real, rates.real))
    return trajectories


def _sample_waypoint(
    arena_size: complex, agents: list[_Agent], rng: np.random.RandomState
) -> complex:
    """Return the one of four random points that is farthest from its nearest agent."""
    x = rng.uniform(_WALL_MARGIN, arena_size.real - _WALL_MARGIN, 4)
    y = rng.uniform(_WALL_MARGIN, arena_size.imag - _WALL_MARGIN, 4)
    points = x + 1j * y
    distances = np.abs(points[:, None] - [agent.position for agent in agents])
    return complex(points[distances.min(1, initial=np.inf).argmax()])


def _choose_velocity(
    agent: _Agent,
    partner: _Agent | None,
    time: float,
    arena_size: complex,
    rng: np.random.RandomState,
) -> tuple[float, float]:
    """Return the target speed and angular velocity of the action at ``time``."""
    label = agent.get_label(time)
    if label != "turn":
        agent.turn_sign = 1 if rng.random_sample() < 0.5 else -1
    match label, partner:
        case "turn", _:
            return 0.0, agent.turn_sign * _TURN_RATE
        case "run", _:
            obstacles = [agent, partner] if partner else [agent]
            if any(abs(agent.waypoint - other.position) < 1 for other in obstacles):
                agent.waypoint = _sample_waypoint(arena_size, obstacles, rng)
            direction = cmath.rect(1, cmath.phase(agent.waypoint - agent.position))
            if partner:
                offset = agent.position - partner.position
                direction += (1 + 0.5j) * offset * max(0, 1.4 - abs(offset))
            return _steer_towards(agent, direction, _RUN_SPEED)
        case "follow", _Agent() as leader:
            offset = leader.position - agent.position
            speed = leader.speed + 2 * (abs(offset) - _FOLLOW_DISTANCE)
            return _steer_towards(agent, offset, min(max(speed, 0), 1.5 * _RUN_SPEED))
        case "approach", _Agent() as target:
            head = agent.compute_spine()[-1]
            if min(abs(head - point) for point in target.compute_spine()) < 1.2 * _DISC_DIAMETER:
                agent.start_sniffing(round(time, 2))
            offset = target.position - agent.position
            return _steer_towards(agent, offset, min(abs(offset), _RUN_SPEED))
    return 0.0, 0.0


def _steer_towards(agent: _Agent, direction: complex, speed: float) -> tuple[float, float]:
    """Return the velocities of a proportional controller, which slows down in sharp turns."""
    error = cmath.phase(direction * cmath.rect(1, -agent.heading))
    angular_velocity = min(max(3 * error, -_TURN_RATE), _TURN_RATE)
    return speed * (0.7 + 0.3 * math.cos(error)), angular_velocity


def _advance_agent(
    agent: _Agent,
    partner: _Agent | None,
    speed: float,
    angular_velocity: float,
    arena_size: complex,
) -> None:
    """Move ``agent`` by one step. It slides along the walls, and never displaces its partner."""
    gain = 1 / (_RESPONSE_SECONDS * _STEPS_PER_SECOND)
    agent.speed += gain * (agent.speed_factor * speed - agent.speed)
    agent.angular_velocity += gain * (
        agent.speed_factor * angular_velocity - agent.angular_velocity
    )
    agent.heading += agent.angular_velocity / _STEPS_PER_SECOND
    position = agent.position + cmath.rect(agent.speed / _STEPS_PER_SECOND, agent.heading)
    if partner and (speed or angular_velocity):
        pairs = product(agent.compute_spine(), partner.compute_spine())
        offset = min((point - partner_point for point, partner_point in pairs), key=abs)
        position += cmath.rect(max(0, _DISC_DIAMETER - abs(offset)), cmath.phase(offset))
    x = min(max(position.real, _WALL_MARGIN), arena_size.real - _WALL_MARGIN)
    y = min(max(position.imag, _WALL_MARGIN), arena_size.imag - _WALL_MARGIN)
    agent.position = complex(x, y)
