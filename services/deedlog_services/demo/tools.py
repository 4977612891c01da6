"""The tools that the agents call. Each does its work on one problem, takes time, and may fail."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations, permutations
from typing import Any

from deedlog_services.demo.problems import (
    END_OF_DAY,
    MINUTES_PER_KM,
    MINUTES_PER_STEP,
    VAN_KG,
    Delivery,
    DeliveryProblem,
    Matrix,
    Window,
    arrivals,
    cost,
    length,
    violations,
)

# What else can be tried after a step has failed, by the step and then by the kind of failure.
REMEDIES = {
    "road_times": {
        "timeout": ("road_times", "cached_times", "estimate_times"),
        "outage": ("road_times", "cached_times", "estimate_times"),
    },
    "solve_route": {
        "window_conflict": ("rebook_window", "split_route", "soften_windows"),
        "outage": ("solve_route", "solve_locally", "nearest_first"),
    },
    "load_van": {"capacity_exceeded": ("repack", "book_truck", "add_trailer")},
}
_TIMEOUT_MINUTES, _LOCAL_SOLVER_MINUTES, _PHONE_MINUTES, _REPACK_MINUTES = 4, 5, 3, 6
_TRUCK_FEE, _TRAILER_FEE = 30.0, 12.0

Tours = tuple[tuple[int, ...], ...]


class ToolError(Exception):
    """A tool's failure, with the kind under which `REMEDIES` lists what to try next."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Workbench:
    """One problem as far as it has been solved. Its public methods are the tools."""

    def __init__(self, problem: DeliveryProblem) -> None:
        self.delivery = Delivery()
        self._problem = problem
        self._times: Matrix | None = None
        self._timeouts = problem.timeouts

    def call(self, tool: str) -> Any:
        self._spend(MINUTES_PER_STEP)
        return getattr(self, tool)()

    def fetch_orders(self) -> Any:
        stops = self._problem.stops.items()
        return [{"stop": place, "kg": stop.kg, "window": stop.window} for place, stop in stops]

    def road_times(self) -> Any:
        self._reach("the map service")
        if self._timeouts:
            self._timeouts -= 1
            self._spend(_TIMEOUT_MINUTES)
            raise ToolError("timeout", "the map service timed out")
        return self._use_times(self._problem.minutes)

    def cached_times(self) -> Any:
        """A usual day's times, which know nothing of today's traffic."""
        return self._use_times(self._problem.usual_minutes)

    def estimate_times(self) -> Any:
        """Straight lines at a cautious speed."""
        pace = MINUTES_PER_KM * 1.4
        rows = self._problem.km
        return self._use_times(tuple(tuple(round(km * pace, 1) for km in row) for row in rows))

    def solve_route(self) -> Any:
        self._reach("the route solver")
        return self._choose(self._one_van(), self._problem.windows)

    def solve_locally(self) -> Any:
        self._spend(_LOCAL_SOLVER_MINUTES)
        return self._choose(self._one_van(), self._problem.windows)

    def nearest_first(self) -> Any:
        """A quick rule that does not look at the time windows."""
        times, tour, left = self._known_times(), [0], set(self._problem.stops)
        while left:
            tour.append(min(sorted(left), key=times[tour[-1]].__getitem__))
            left.remove(tour[-1])
        return self._use_tours((tuple(tour[1:]),))

    def rebook_window(self) -> Any:
        """Ask the customers with the two narrowest windows to take any time today."""
        stops, windows = self._problem.stops, self._problem.windows
        for place in sorted(stops, key=lambda stop: windows[stop][1] - windows[stop][0])[:2]:
            self._spend(_PHONE_MINUTES)
            if stops[place].flexible:
                route = self._choose(self._one_van(), windows | {place: (0, END_OF_DAY)})
                self.delivery = replace(self.delivery, rebooked=place)
                return route | {"rebooked": place}
        raise ToolError("declined", "neither customer takes another time")

    def split_route(self) -> Any:
        places = sorted(self._problem.stops)
        halves = (set(chosen) for size in (1, 2) for chosen in combinations(places, size))
        two_vans = (
            (first, second)
            for half in halves
            for first in permutations(sorted(half))
            for second in permutations(place for place in places if place not in half)
        )
        return self._choose(two_vans, self._problem.windows)

    def soften_windows(self) -> Any:
        """The route that is least late. It never fails, and is seldom good enough."""
        windows = self._problem.windows
        return self._use_tours(
            min(self._one_van(), key=lambda tours: self._lateness(tours, windows))
        )

    def load_van(self) -> Any:
        return self._load(self._problem.kg, VAN_KG)

    def repack(self) -> Any:
        self._spend(_REPACK_MINUTES)
        return self._load(round(self._problem.kg * self._problem.trade.packs_to), VAN_KG)

    def book_truck(self) -> Any:
        if not self._problem.trade.takes_trucks:
            raise ToolError("no_access", "trucks are not allowed in these streets")
        return self._load(self._problem.kg, 2 * VAN_KG, _TRUCK_FEE)

    def add_trailer(self) -> Any:
        if "chill_van" in self._problem.trade.care:
            raise ToolError("unsuitable", "a trailer cannot be chilled")
        return self._load(self._problem.kg, 1.25 * VAN_KG, _TRAILER_FEE)

    def get_permit(self) -> Any:
        return self._take_care("get_permit")

    def strap_load(self) -> Any:
        return self._take_care("strap_load")

    def chill_van(self) -> Any:
        return self._take_care("chill_van")

    def check_route(self) -> Any:
        """Drive the route on today's roads. The budget is a policy, and is checked apart."""
        for kind, words in violations(self._problem, self.delivery).items():
            if kind != "over_budget":
                raise ToolError(kind, words)
        return {"on_time": True, "cost": cost(self._problem, self.delivery)}

    def _spend(self, minutes: float) -> None:
        self.delivery = replace(self.delivery, departure=self.delivery.departure + minutes)

    def _reach(self, service: str) -> None:
        if self._problem.fault == "outage":
            raise ToolError("outage", f"{service} is unavailable")

    def _use_times(self, times: Matrix) -> Any:
        self._times = times
        return {"minutes": times}

    def _known_times(self) -> Matrix:
        if self._times is None:
            raise ToolError("missing_input", "the travel times are missing")
        return self._times

    def _one_van(self) -> Iterator[Tours]:
        return ((tour,) for tour in permutations(self._problem.stops))

    def _lateness(self, tours: Tours, windows: dict[int, Window]) -> float:
        # The van leaves once it is loaded, cared for and checked.
        start = self.delivery.departure + MINUTES_PER_STEP * (2 + len(self._problem.trade.care))
        served = (
            at for tour in tours for at in arrivals(tour, start, self._known_times(), windows)
        )
        return sum(max(0, time - windows[place][1]) for place, time in served)

    def _choose(self, candidates: Iterable[Tours], windows: dict[int, Window]) -> dict[str, Any]:
        """The shortest of the candidates that keep every window."""
        for tours in sorted(candidates, key=self._km):
            if not self._lateness(tours, windows):
                return self._use_tours(tours)
        raise ToolError("window_conflict", "no route keeps every time window")

    def _km(self, tours: Tours) -> float:
        return round(sum(length(tour, self._problem.km) for tour in tours), 1)

    def _use_tours(self, tours: Tours) -> dict[str, Any]:
        self.delivery = replace(self.delivery, tours=tours)
        return {"tours": tours, "km": self._km(tours)}

    def _load(self, kg: int, kg_per_vehicle: float, fee: float = 0) -> Any:
        if not self.delivery.tours:
            raise ToolError("missing_input", "the route to load for is missing")
        if kg > (capacity := kg_per_vehicle * len(self.delivery.tours)):
            raise ToolError("capacity_exceeded", f"{kg} kg is over the limit of {capacity:g} kg")
        self.delivery = replace(self.delivery, kg=kg, capacity=capacity, fees=fee)
        return {"kg": kg, "capacity": capacity, "fee": fee}

    def _take_care(self, step: str) -> Any:
        self.delivery = replace(self.delivery, care=(*self.delivery.care, step))
        return {"done": step}
