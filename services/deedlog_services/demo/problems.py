"""Seeded delivery problems, and the check that decides whether a delivery solves one.

Places are numbered, with the depot as 0. Times are minutes from when the orders came in.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, permutations
from random import Random

FAULTS = ("timeout", "window_conflict", "capacity_exceeded", "outage")
BLOCK = 12
VAN_KG = 1000
VAN_FEE, COST_PER_KM = 40.0, 0.9
END_OF_DAY = 600
MINUTES_PER_STEP = 2
MINUTES_PER_KM = 2.0
_FAULT_SHARE = 2 / 3  # of a block's problems meet its fault

Matrix = tuple[tuple[float, ...], ...]
Window = tuple[int, int]


@dataclass(frozen=True)
class Trade:
    """A line of business. Its traits decide which remedies tend to work; no agent reads them."""

    name: str
    goal: str
    care: tuple[str, ...]  # the steps that its cargo needs, beyond loading
    traffic: float  # how much slower than usual a road may be today
    flexible: float  # the chance that a customer accepts another time
    margin: float  # the budget, over the cost of the best route with one van
    packs_to: float  # the part of the weight that is left without pallets and boxes
    takes_trucks: bool


TRADES = (
    Trade(
        "timber",
        "Haul timber and bricks to {} building sites around the ring road",
        *((), 0.1, 0.9, 1.6, 0.98, True),
    ),
    Trade(
        "bread",
        "Bring fresh bread and pastries to {} cafes in the old town before they open",
        *(("get_permit",), 0.7, 0.2, 2.0, 0.72, False),
    ),
    Trade(
        "furniture",
        "Deliver flat-pack furniture and mirrors to {} homes in the suburbs",
        *(("get_permit", "strap_load"), 0.25, 0.8, 1.3, 0.85, True),
    ),
    Trade(
        "vaccines",
        "Take refrigerated vaccines and insulin to {} pharmacies across the city",
        *(("get_permit", "strap_load", "chill_van"), 0.5, 0.3, 2.2, 0.9, True),
    ),
)


@dataclass(frozen=True)
class Stop:
    """A customer's order: its weight, its time window, and whether another time would do."""

    kg: int
    window: Window
    flexible: bool


@dataclass(frozen=True)
class DeliveryProblem:
    """The stops to serve, the roads between them, the budget, and any fault that is injected."""

    number: int
    trade: Trade
    stops: dict[int, Stop]
    km: Matrix
    usual_minutes: Matrix
    minutes: Matrix  # today's, which the check goes by
    budget: float
    fault: str | None = None
    timeouts: int = 0  # how many calls in a row time out

    @property
    def goal(self) -> str:
        return self.trade.goal.format(len(self.stops))

    @property
    def steps(self) -> list[str]:
        """The tools that solve it when nothing goes wrong."""
        routing = ["fetch_orders", "road_times", "solve_route"]
        return [*routing, "load_van", *self.trade.care, "check_route"]

    @property
    def windows(self) -> dict[int, Window]:
        return {place: stop.window for place, stop in self.stops.items()}

    @property
    def kg(self) -> int:
        return sum(stop.kg for stop in self.stops.values())


@dataclass(frozen=True)
class Delivery:
    """What the teams propose."""

    tours: tuple[tuple[int, ...], ...] = ()  # one for each vehicle
    rebooked: int | None = None  # the stop whose customer agreed to any later time
    kg: float = 0
    capacity: float = 0
    fees: float = 0  # beyond the vans' own
    care: tuple[str, ...] = ()
    departure: float = 0


def arrivals(
    tour: Sequence[int], start: float, minutes: Matrix, windows: dict[int, Window]
) -> Iterator[tuple[int, float]]:
    """When each stop is served. A van that is early waits."""
    for here, there in pairwise((0, *tour)):
        start = max(start + minutes[here][there], windows[there][0])
        yield there, start


def length(tour: Sequence[int], km: Matrix) -> float:
    return sum(km[here][there] for here, there in pairwise((0, *tour, 0)))


def cost(problem: DeliveryProblem, delivery: Delivery) -> float:
    driving = sum(VAN_FEE + COST_PER_KM * length(tour, problem.km) for tour in delivery.tours)
    return round(driving + delivery.fees, 2)


def violations(problem: DeliveryProblem, delivery: Delivery) -> dict[str, str]:
    """Each way in which a delivery fails its problem, in words. Empty if it is a solution."""
    found = {}
    if sorted(place for tour in delivery.tours for place in tour) != sorted(problem.stops):
        found["stops_missed"] = "not every stop is served exactly once"
    windows = problem.windows
    if delivery.rebooked and problem.stops[delivery.rebooked].flexible:
        windows[delivery.rebooked] = (0, END_OF_DAY)
    for tour in delivery.tours:
        for place, time in arrivals(tour, delivery.departure, problem.minutes, windows):
            if (late := math.ceil(time - windows[place][1])) > 0:
                found.setdefault("late_arrival", f"stop {place} is reached {late} min late")
    if not 0 < delivery.kg <= delivery.capacity or set(problem.trade.care) - set(delivery.care):
        found["bad_load"] = "the cargo is not all safely on board"
    if (spent := cost(problem, delivery)) > problem.budget:
        found["over_budget"] = f"it costs {spent:.2f}, and the budget is {problem.budget:.2f}"
    return found


def generate(count: int, seed: int = 0) -> list[DeliveryProblem]:
    """Generate `count` problems from a seed.

    The faults take turns, a block each. A short run has short blocks, so that all occur.
    """
    block = max(1, min(BLOCK, count // 10))
    problems = []
    for number in range(count):
        random = Random(f"{seed}/{number}")
        problem = _solvable_problem(number + 1, TRADES[(number + number // block // 4) % 4], random)
        if random.random() < _FAULT_SHARE:
            problem = _with_fault(problem, FAULTS[number // block % len(FAULTS)], random)
        problems.append(problem)
    return problems


def _solvable_problem(number: int, trade: Trade, random: Random) -> DeliveryProblem:
    """A problem whose windows lie around a known tour, so that it has a solution."""
    places = range(1, random.randint(4, 5) + 1)
    points = [(0.0, 0.0), *((random.uniform(-7, 7), random.uniform(-7, 7)) for _ in places)]
    km = tuple(tuple(round(math.dist(start, end), 1) for end in points) for start in points)
    usual = _scaled(km, MINUTES_PER_KM, MINUTES_PER_KM * 1.3, random)
    minutes = _scaled(usual, 1, 1 + trade.traffic, random)
    tour = min(permutations(places), key=lambda candidate: length(candidate, km))
    ready = MINUTES_PER_STEP * (5 + len(trade.care))
    stops = {
        place: Stop(
            kg=random.randint(120, VAN_KG // 5),
            window=(max(0, int(time) - 45), math.ceil(time) + random.randint(10, 40)),
            flexible=random.random() < trade.flexible,
        )
        for place, time in arrivals(tour, ready, minutes, dict.fromkeys(places, (0, END_OF_DAY)))
    }
    budget = round((VAN_FEE + COST_PER_KM * length(tour, km)) * trade.margin, 2)
    return DeliveryProblem(number, trade, dict(sorted(stops.items())), km, usual, minutes, budget)


def _scaled(matrix: Matrix, low: float, high: float, random: Random) -> Matrix:
    return tuple(
        tuple(round(value * random.uniform(low, high), 1) for value in row) for row in matrix
    )


def _with_fault(problem: DeliveryProblem, fault: str, random: Random) -> DeliveryProblem:
    stops = dict(problem.stops)
    if fault == "window_conflict":  # the two customers farthest apart want the same five minutes
        pair = max(combinations(stops, 2), key=lambda places: problem.km[places[0]][places[1]])
        closes = max(stops[place].window[1] for place in pair)
        stops |= {place: replace(stops[place], window=(closes - 5, closes)) for place in pair}
    elif fault == "capacity_exceeded":
        factor = VAN_KG * random.uniform(1.05, 1.35) / problem.kg
        stops = {place: replace(stop, kg=round(stop.kg * factor)) for place, stop in stops.items()}
    timeouts = random.randint(1, 3) if fault == "timeout" else 0
    return replace(problem, stops=stops, fault=fault, timeouts=timeouts)
