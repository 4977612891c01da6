"""The agents: dispatch plans and routes, fleet loads and checks. All they do goes through the SDK.

When a step fails, its agent knows what else there is to try but not what will work. It takes the
remedies in a seeded random order, the same with advice and without; advice only moves the remedy
of a certified precedent to the front.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from random import Random
from typing import Any

from deedlog import Advice, Agent, Call, Episode, Recorder, Step
from deedlog_services.demo.problems import DeliveryProblem, cost, generate, violations
from deedlog_services.demo.tools import REMEDIES, ToolError, Workbench

TEAM_OF = {"planner": "dispatch", "router": "dispatch", "loader": "fleet", "checker": "fleet"}
_REMEDY_TRIES = 2  # remedies for one step, before its agent gives up
_PATIENCE = 120
_ADVICE_ATTEMPTS = 5
# What each step reads and writes, as artifacts.
_NEEDS = {"road_times": ["orders"], "solve_route": ["orders", "times"], "load_van": ["route"]}
_NEEDS["check_route"] = ["route", "load"]
_MAKES = {"fetch_orders": "orders", "road_times": "times", "solve_route": "route"}
_MAKES["load_van"] = "load"


@dataclass(frozen=True)
class DemoRun:
    """The result of one problem's episode."""

    episode: str
    problem: DeliveryProblem
    solved: bool
    advised: bool  # whether it took a remedy from a precedent


def simulate(
    recorder: Recorder,
    problems: int = 120,
    *,
    seed: int = 0,
    advice: bool = True,
    prefix: str = "delivery",
) -> Iterator[DemoRun]:
    """Solve the problems in turn, each as the episode `<prefix>-<number>`, and flush at the end.

    With `advice` the ledger's evaluator and explainer must be running.
    """
    for problem in generate(problems, seed):
        with recorder.episode(
            f"{prefix}-{problem.number:03}",
            id="start",
            goal=problem.goal,
            task=f"{prefix}-{problem.trade.name}",
            steps=problem.steps,
            cohort=problem.trade.name,
        ) as episode:
            run = _DeliveryRun(
                episode, problem, Random(f"agents/{seed}/{problem.number}"), advice
            ).run()
        yield run
    recorder.flush(_PATIENCE)


class _DeliveryRun:
    """The four agents' work on one problem, recorded as one episode."""

    def __init__(
        self, episode: Episode, problem: DeliveryProblem, random: Random, advice: bool
    ) -> None:
        self._episode = episode
        self._problem = problem
        self._bench = Workbench(problem)
        self._takes_advice = advice
        # Drawn at once, so that what advice changes early on cannot change the later orders.
        self._remedy_orders = {
            (step, kind): random.sample(remedies, len(remedies))
            for step, kinds in REMEDIES.items()
            for kind, remedies in kinds.items()
        }
        self._ids = (f"e{number}" for number in count(1))
        self._last: list[Step] = []
        self._advised: list[str] = []
        self._took_advice = False
        self._outage: list[Call] = []

    def run(self) -> DemoRun:
        problem = self._problem
        planner, router, loader, checker = self._agents()
        self._note_step(planner.plan(problem.steps, mode="strategic", **self._next()))
        self._step(planner, "fetch_orders")
        self._note_step(
            planner.delegate(router, "Find a route that keeps every window.", **self._next())
        )
        self._step(router, "road_times")
        route = self._step(router, "solve_route")
        self._note_step(router.delegate(loader, "Load for this route.", **self._next()))
        load = self._step(loader, "load_van")
        for care in () if load.failed else problem.trade.care:
            self._step(loader, care)
        self._note_step(loader.delegate(checker, "Check it before it leaves.", **self._next()))
        self._step(checker, "check_route")

        delivery = self._bench.delivery
        found = violations(problem, delivery)
        spent = found.get("over_budget")
        self._note_step(checker.policy("budget", passed=not spent, reason=spent, **self._next()))
        if late := found.get("late_arrival"):
            checker.review("timetable", status="error", reason=late, **self._next(route))
        output = {"delivery": delivery, "cost": cost(problem, delivery), "violations": found}
        self._episode.end("error" if found else "ok", output=output, id="end", parents=self._last)
        return DemoRun(self._episode.name, problem, not found, self._took_advice)

    def _agents(self) -> list[Agent]:
        agents = []
        for role, team in TEAM_OF.items():
            asker = "order-desk" if role == "planner" else None
            agent = self._episode.agent(f"{team}-{role}", role=role, team=team, on_behalf_of=asker)
            if self._problem.number == 1:
                agent.declare(owner=f"{team}-operations", version="1.0")
            agents.append(agent)
        return agents

    def _step(self, agent: Agent, step: str) -> Call:
        """Get one step of the plan done, by its own tool or a remedy. Returns the last try."""
        # A precedent's recovery may go on past the step that failed, and spare a second failure.
        known = {tool for remedies in REMEDIES.get(step, {}).values() for tool in remedies}
        first = next((tool for tool in self._advised if tool in known), step)
        call, kind = self._call(agent, step, first, self._outage if first != step else [])
        if (step, kind) not in self._remedy_orders:
            return call
        failed = [call]
        for tool in self._replan(agent, step, kind)[:_REMEDY_TRIES]:
            earlier = self._outage if kind == "outage" else []
            call, _ = self._call(agent, step, tool, [*earlier, *failed])
            if not call.failed:
                break
            failed.append(call)
        if kind == "outage" and not call.failed:
            self._outage = failed[:1]
        return call

    def _replan(self, agent: Agent, step: str, kind: str) -> list[str]:
        """The remedies in the order in which to try them."""
        order, reason, confidence = (
            self._remedy_orders[step, kind],
            "Nothing says which works.",
            None,
        )
        if self._takes_advice:
            advice = self._advice()
            self._advised = advice.recovery or []
            if advice.precedent and (best := [tool for tool in self._advised if tool in order]):
                order = list(dict.fromkeys([*best, *order]))
                reason, confidence = f"It worked in {advice.precedent['episode']}.", 0.8
                self._took_advice = True
        rationale = f"Try {order[0]} after the {kind.replace('_', ' ')}. {reason}"
        sure = confidence or round(1 / len(order), 2)
        self._note_step(
            agent.decision(rationale, confidence=sure, rejected=order[1:], **self._next())
        )
        rest = self._problem.steps[self._problem.steps.index(step) + 1 :]
        self._note_step(agent.plan([order[0], *rest], mode="tactical", **self._next()))
        return order

    def _advice(self) -> Advice:
        """Ask for advice, again if need be, since one request does not wait long for a busy
        memory.
        """
        for _ in range(_ADVICE_ATTEMPTS):
            if (advice := self._episode.advice(_PATIENCE)).memory == "ready":
                break
        return advice

    def _call(self, agent: Agent, step: str, tool: str, recovers: list[Call]) -> tuple[Call, str]:
        """Call a tool. Returns the call, and the kind of its failure if it failed."""
        needs = [self._artifact(name) for name in _NEEDS.get(step, ())]
        given = {"delivery": self._problem.number, "minute": self._bench.delivery.departure}
        kind = ""
        with agent.tool(tool, given, used=needs or None, **self._next()) as call:
            try:
                call.output = self._bench.call(tool)
            except ToolError as error:
                call.fail(error, kind := error.kind)
            else:
                made = self._artifact(_MAKES[step]) if step in _MAKES else None
                call.set(generated=made, recovers=recovers or None)
        self._note_step(call)
        return call, kind

    def _artifact(self, name: str) -> str:
        return f"{self._episode.name}/{name}"

    def _next(self, *parents: Step) -> dict[str, Any]:
        """A readable id, and parents that are stated, so that no link has to be inferred."""
        return {"id": next(self._ids), "parents": parents or self._last}

    def _note_step(self, step: Step) -> None:
        self._last = [step]
