"""Simulated drone search missions, after those of the NASA paper.

A team sweeps an area in a lawnmower pattern, and one drone's telemetry is recorded. Trees cause the
significant events. Each of their signs also has a harmless cause that is as strong, so that how unusual
a flight is says little about whether it matters.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import MINUTE, SECOND, now
from kpiloop.domain.verdicts import Window

STEP = 250
LONGEST = 150  # seconds
LAUNCH_EVERY = 3 * MINUTE
MOST_FLIGHTS = 10_000
SENSOR_RANGE = 20.0
# Each variable's unit, and its noise in calm air. Separation is the range to the nearest obstacle.
VARIABLES = {
    "altitude": ("m", 0.25),
    "climb": ("m/s", 0.15),
    "speed": ("m/s", 0.25),
    "roll": ("°", 1.5),
    "yaw_rate": ("°/s", 2.0),
    "cross_track": ("m", 0.35),
    "throttle": ("", 0.015),
    "vibration": ("g", 0.02),
    "separation": ("m", 0.6),
}


@dataclass(frozen=True)
class Flight:
    grid: Grid  # of one entity
    labels: Flags  # for each sample: part of a significant event
    event: str = ""  # the significant event if there is one, else a harmless one
    window: Window | None = None  # what a simulated expert would mark
    rationale: str = ""  # and write

    @property
    def significant(self) -> bool:
        return bool(self.labels.any())


@dataclass(frozen=True)
class Fleet:
    monitor: Monitor
    nominal: Sequence[Flight]
    flights: Sequence[Flight]  # each has at least one event

    def grid(self) -> Grid:
        """Every flight on one clock. It grows as the square of their number, so it suits small fleets."""
        grids = [flight.grid for flight in (*self.nominal, *self.flights)]
        start = grids[0].start
        values = np.full((len(grids), (grids[-1].end - start) // STEP, len(VARIABLES)), np.nan, np.float32)
        for row, grid in zip(values, grids, strict=True):
            row[(grid.start - start) // STEP :][: grid.length] = grid.values[0]
        return Grid([grid.entities[0] for grid in grids], tuple(VARIABLES), start, STEP, values)


class Scene:
    """One flight in the making. Events bend its channels, and throttle follows from what is flown."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random, self.draw = random, random.uniform
        self.time = np.arange(0, self.draw(90, LONGEST), STEP / SECOND)
        self.end = float(self.time[-1])
        self.height, self.cruise, self.hover = self.draw(12, 22), self.draw(6, 11), self.draw(0.42, 0.56)
        side, lane, drones = self.draw(100, 240), self.draw(20, 32), random.integers(2, 8)

        turn = np.pi * lane / 2 / (0.7 * self.cruise)
        leg, into = np.divmod(self.time + self.draw(0, 15), side / self.cruise + turn)
        turning = np.sin(np.pi * np.clip(into / turn, 0, 1)) ** 2
        self.channels = {name: np.zeros(len(self.time)) for name in VARIABLES}
        self.add(altitude=self.height, speed=self.cruise * (1 - 0.4 * turning), throttle=self.hover)
        self.add(yaw_rate=(-1) ** leg * turning * 360 / turn, roll=(-1) ** leg * turning * 110 / turn)
        self.add(vibration=self.draw(0.1, 0.25), separation=SENSOR_RANGE)
        for _ in range(drones - 1):  # the others, passing in their own strips
            self.near(self.pulse(self.draw(0, self.end), 8), self.draw(11, 19))
        air = self.draw(0.7, 1.6)
        self.noise = {name: air * noise * self.wander(1.0) for name, (_, noise) in VARIABLES.items()}

    def add(self, **changes: Floats | float) -> None:
        for name, change in changes.items():
            self.channels[name] += change

    def near(self, shape: Floats, closest: float) -> None:
        passing = SENSOR_RANGE - shape * (SENSOR_RANGE - closest)
        self.channels["separation"] = np.minimum(self.channels["separation"], passing)

    def pulse(self, at: float, length: float) -> Floats:
        return np.asarray(np.sin(np.pi * np.clip((self.time - at) / length, 0, 1)) ** 2)

    def ramp(self, at: float, length: float) -> Floats:
        return np.asarray(np.sin(np.pi / 2 * np.clip((self.time - at) / length, 0, 1)) ** 2)

    def wave(self) -> Floats:
        return np.asarray(np.sin(2 * np.pi * self.time / self.draw(1.0, 1.8)))

    def wander(self, seconds: float) -> Floats:
        """Unit noise that stays alike for about this long."""
        weights = np.exp(-np.arange(0, 4, STEP / SECOND / seconds))
        white = self.random.normal(size=len(self.time) + len(weights) - 1)
        return np.convolve(white, weights / np.linalg.norm(weights), "valid")

    def side(self) -> float:
        return float(self.random.choice([-1, 1]))

    def recorded(self) -> Floats:
        flown = self.channels
        flown["climb"] += np.gradient(flown["altitude"], self.time)
        flown["throttle"] += 0.05 * flown["climb"] + 0.001 * flown["speed"] ** 2
        seen = {name: flown[name] + self.noise[name] for name in VARIABLES}
        for name, top in (("altitude", None), ("speed", None), ("vibration", None), ("throttle", 1)):
            seen[name] = seen[name].clip(0, top)
        seen["separation"] = seen["separation"].clip(0, SENSOR_RANGE)
        return np.column_stack(list(seen.values()))[self.time <= self.end].astype(np.float32)


# An event starts at the given time, and returns how many seconds it lasts.


def _swerve(scene: Scene, at: float, size: float) -> None:
    side, there_and_back = scene.side(), scene.pulse(at, 2.5) - scene.pulse(at + 2, 2.5)
    scene.add(roll=side * 30 * size * there_and_back, yaw_rate=side * 50 * size * there_and_back)
    scene.add(cross_track=side * 6 * size * scene.pulse(at, 5), speed=-3 * size * scene.pulse(at, 4))


def _come_down(scene: Scene, at: float, length: float) -> None:
    down = scene.ramp(at, length)
    scene.add(altitude=-scene.height * down, speed=-scene.channels["speed"] * scene.ramp(at, length / 2))
    scene.add(vibration=scene.draw(0.3, 1.2) * scene.pulse(at + length - 0.7, 1))
    scene.end = at + length


def near_miss(scene: Scene, at: float) -> float:
    length = scene.draw(4, 7)
    scene.near(scene.pulse(at, length), scene.draw(0.3, 2.5))
    _swerve(scene, at + length / 2 - 1, scene.draw(0.1, 0.8))
    return length


def branch_strike(scene: Scene, at: float) -> float:
    length = scene.draw(5, 9)
    scene.near(scene.pulse(at, 4), scene.draw(0, 1.5))
    damage = scene.pulse(at + 1, length) ** 0.5 * scene.draw(0.4, 1)
    scene.add(vibration=0.6 * damage, roll=14 * damage * scene.wave(), throttle=0.15 * damage)
    scene.add(altitude=-3 * damage * scene.pulse(at + 2, length - 1))
    return length + 1


def collision(scene: Scene, at: float) -> float:
    length = scene.draw(3, 6)
    scene.near(scene.pulse(at, 4), 0)
    _come_down(scene, at + 2, length)
    fighting = scene.ramp(at + 2, 1)
    scene.add(throttle=scene.draw(0.6, 0.9) * fighting, roll=scene.draw(4, 18) * fighting * scene.wave())
    scene.add(vibration=scene.draw(0.3, 1) * scene.pulse(at + 1.6, 1))
    return length + 2


def tree_avoided(scene: Scene, at: float) -> float:
    length = scene.draw(4, 7)
    scene.near(scene.pulse(at, length), scene.draw(4.5, 10))
    _swerve(scene, at + length / 2 - 2, scene.draw(0.4, 1.4))
    return length


def gust(scene: Scene, at: float) -> float:
    length = scene.draw(4, 10)
    wind = scene.pulse(at, length) * scene.draw(0.4, 1.4)
    scene.add(roll=16 * wind * scene.wave(), cross_track=scene.side() * 4 * wind, vibration=0.3 * wind)
    return length


def downdraft(scene: Scene, at: float) -> float:
    length, size = scene.draw(5, 9), scene.draw(0.5, 1.2)
    scene.add(altitude=-7 * size * scene.pulse(at, length), throttle=0.35 * size * scene.pulse(at, length))
    return length


def sharp_turn(scene: Scene, at: float) -> float:
    _swerve(scene, at, scene.draw(0.8, 1.8))
    return 5


def range_glitch(scene: Scene, at: float) -> float:
    length = scene.draw(0.3, 1.2)
    scene.near(1.0 * ((scene.time >= at) & (scene.time < at + length)), scene.draw(0, 2))
    return length


def position_glitch(scene: Scene, at: float) -> float:
    length = scene.draw(1, 5)
    lost = (scene.time >= at) & (scene.time < at + length)
    scene.add(cross_track=scene.side() * scene.draw(3, 10) * lost, speed=2 * lost * scene.wander(0.3))
    return length


def target_found(scene: Scene, at: float) -> float:
    length = scene.draw(4, 8)
    _come_down(scene, at, length)
    scene.near(scene.ramp(at + length - 2, 2), scene.draw(0.5, 6))  # the undergrowth
    return length


class Event(NamedTuple):
    happen: Callable[[Scene, float], float]
    odds: float
    rationales: tuple[str, ...]  # as people would, the simulated expert words one thing in several ways
    last: bool = False  # it ends the flight


SIGNIFICANT = (
    Event(near_miss, 2, ("separation below 3", "Too close to a tree: separation < 3", "separation drops")),
    Event(
        branch_strike,
        1,
        ("separation below 3 and vibration rises", "Clipped a branch, roll oscillates and vibration is high"),
    ),
    Event(
        collision,
        1.5,
        ("altitude falls and throttle above 0.8", "Hit a tree: separation < 3, then altitude drops"),
        last=True,
    ),
)
HARMLESS = (
    Event(tree_avoided, 2, ("Went round a tree at a safe distance",)),
    Event(gust, 2, ("A gust: roll oscillates",)),
    Event(downdraft, 1, ("A downdraft, and it recovered",)),
    Event(sharp_turn, 1, ("Only a sharp turn",)),
    Event(range_glitch, 1.5, ("The range finder glitched",)),
    Event(position_glitch, 1, ("A bad position fix",)),
    Event(target_found, 2, ("Found the target and landed",), last=True),
)


def simulate_flights(
    count: int, significant: int, seed: int = 0, nominal: int = 30, end: int | None = None
) -> Fleet:
    """`nominal` uneventful flights, then `count` eventful ones, of which `significant` matter.

    They take off one after another, and the last is down by `end`, which is now unless given.
    """
    if not 0 <= significant <= count <= MOST_FLIGHTS or not 1 <= nominal <= MOST_FLIGHTS or seed < 0:
        raise InvalidInput(
            f"a fleet needs 1 to {MOST_FLIGHTS} nominal flights, at most as many others,"
            " no more significant ones than those, and a seed that is not negative"
        )
    random = np.random.default_rng(seed)
    start = (now() if end is None else end) // SECOND * SECOND - (nominal + count) * LAUNCH_EVERY
    plans: list[tuple[str, bool | None]] = [(f"nominal-{at + 1:03}", None) for at in range(nominal)]
    matters = (random.permutation(count) < significant).tolist()
    plans += [(f"mission-{at + 1:03}", one) for at, one in enumerate(matters)]
    flights = [_fly(name, start + at * LAUNCH_EVERY, one, random) for at, (name, one) in enumerate(plans)]
    monitor = Monitor.model_validate(
        {
            "name": "simulated-drones",
            "kind": "telemetry",
            "step": f"{STEP}ms",
            "measurement": "simulated_drones",
            "entity": "flight",
            "variables": {name: {"unit": unit} for name, (unit, _) in VARIABLES.items()},
            "runs": True,
            "nominal_runs": "nominal-*",
            "learning": {"strategy": "dynamic"},  # as in the paper, and the best on these flights
        }
    )
    return Fleet(monitor, flights[:nominal], flights[nominal:])


def _fly(name: str, start: int, significant: bool | None, random: np.random.Generator) -> Flight:
    """A flight that is neither significant nor harmless is nominal."""
    scene = Scene(random)
    events = [] if significant is None else _plan(significant, random)
    # Each event has a part of the flight to itself, and one that ends the flight comes last.
    order = sorted(random.permutation(len(events)).tolist(), key=lambda at: events[at].last)
    part = (scene.end - 10) / max(len(events), 1)
    spans = {}
    for place, index in enumerate(order):
        at = 10 + place * part + random.uniform(0, part - 12)
        spans[index] = at, at + events[index].happen(scene, at)

    grid = Grid([Entity(name, {"flight": name})], tuple(VARIABLES), start, STEP, scene.recorded()[None])
    if not events:
        return Flight(grid, np.zeros(grid.length, bool))
    time = scene.time[: grid.length]
    during = (time >= spans[0][0]) & (time <= spans[0][1])
    first, last = grid.times[during][[0, -1]].tolist()
    event, rationale = events[0].happen.__name__.replace("_", " "), str(random.choice(events[0].rationales))
    return Flight(grid, during & bool(significant), event, Window(start=first, end=last), rationale)


def _plan(significant: bool, random: np.random.Generator) -> list[Event]:
    """One to three events, of which only the first may be significant, and only one may end the flight."""
    events: list[Event] = []
    for at in range(random.integers(1, 4)):
        ended = any(event.last for event in events)
        kinds = [
            one for one in (SIGNIFICANT if significant and not at else HARMLESS) if not (ended and one.last)
        ]
        odds = np.array([one.odds for one in kinds])
        events.append(kinds[random.choice(len(kinds), p=odds / odds.sum())])
    return events
