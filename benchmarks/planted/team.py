"""Plays one team's part: its agents take turns, and one of them may carry the planted fault."""

from dataclasses import dataclass
from decimal import Decimal
from random import Random

from benchmarks.planted import domains
from benchmarks.planted.spans import Agent, Json, Message, Trace
from benchmarks.planted.values import FORMULAS, Facts, Value, compute, in_json, respell


@dataclass
class Plant:
    """A fault to plant. `written` and `had` are filled in when it happens."""

    site: tuple[str, str]  # a role, and whom it addresses if it is the lead
    name: str  # of the field; empty if a tool breaks
    wrong: Value | None
    written: str | None = None
    had: str | None = None


class Stopped(Exception):
    """An agent gives up, with these words."""


@dataclass
class Team:
    trace: Trace
    case: domains.Case
    cast: dict[str, str]  # each role's agent, in the order of their turns
    is_led: bool  # by an orchestrator; otherwise each agent hands off to the next
    plant: Plant | None
    common_file: tuple[str, str] | None

    def play(self) -> None:
        case, self.rng, roles = self.case, self.trace.rng, list(self.cast)[1:]
        facts = {} if "reader" in roles else case.asked
        source = f" The hand-over is at {case.place}" if "reader" in roles else ""
        facts = {name: respell(self.rng, it, case.currency) for name, it in facts.items()}
        text = case.prose(self.rng, facts, f"Please {case.domain.goal}.{source}")
        with self.trace.span("CHAIN", f"{case.domain.name}_workflow", text) as run:
            if self.is_led:
                run.output = self._lead(text, facts, roles, source)
                return
            history, shares_history = [Message("user", text)], self.rng.random() < 0.5
            for role, following in zip(self.cast, [*roles, ""], strict=True):
                agent = self._agent(role, history)
                with self.trace.span("AGENT", agent.name, text) as turn:
                    if role == "lead":
                        text, facts = self._tell(role, following, facts, f"New request.{source}")
                    else:
                        text, facts = self._work(role, agent, facts)
                    run.output = turn.output = text
                    if not following or (role != "lead" and not facts):
                        self.trace.say(agent, text)
                        break
                    self.trace.hand_off(agent, self.cast[following], text)
                history = agent.history[1:] if shares_history else [Message("user", text)]

    def _lead(self, request: str, facts: Facts, roles: list[str], source: str) -> str:
        lead = self._agent("lead", [Message("user", request)])
        with self.trace.span("AGENT", lead.name, request) as whole:
            for role in roles:
                opening = f"We need to {self.case.domain.goal}.{source * (role == 'reader')}"
                brief, facts = self._tell("lead", role, facts, opening)
                agent = self._agent(role, [Message("user", brief)])
                with (
                    self.trace.tool(lead, f"ask_{agent.name}", {"input": brief}) as call,
                    self.trace.span("AGENT", agent.name, brief) as turn,
                ):
                    text, facts = self._work(role, agent, facts)
                    self.trace.say(agent, text)
                    call.output = turn.output = text
                if not facts:
                    break
            whole.output = self._tell("lead", "user", facts, "All done.")[0] if facts else text
            self.trace.say(lead, whole.output)
        return whole.output

    def _agent(self, role: str, history: list[Message]) -> Agent:
        name, case = self.cast[role], self.case
        rules = " ".join(Random(case.domain.name + role).sample(domains.RULES, 2))
        prompt = f"You are {name}. {domains.DUTIES[role]} {rules} Today is {case.today}."
        return Agent(name, [Message("system", prompt), *history])

    def _slip(self, role: str, at: str, facts: Facts, *, is_prose: bool) -> Facts:
        """The values as this agent writes them, one of them wrong if the fault lies here."""
        plant = self.plant if self.plant and self.plant.site == (role, at) else None
        if plant and plant.wrong:
            plant.had = facts[plant.name].text if plant.name in facts else None
            facts = facts | {plant.name: plant.wrong}
        spelled = {name: respell(self.rng, it, self.case.currency) for name, it in facts.items()}
        facts = spelled if is_prose else in_json(facts)
        if plant and plant.wrong:
            plant.written = facts[plant.name].text
        return facts

    def _tell(self, role: str, at: str, facts: Facts, opening: str = "") -> tuple[str, Facts]:
        facts = self._slip(role, at, facts, is_prose=True)
        return self.case.prose(self.rng, facts, opening) + self._chatter("\n"), facts

    def _chatter(self, before: str = "") -> str:
        a, b, c = self.rng.randint(1, 4), self.rng.randint(5, 9), self.rng.randrange(10, 95, 5)
        return (before + self.rng.choice(domains.CHATTER).format(a=a, b=b, c=c)).rstrip()

    def _call(self, agent: Agent, tool: str, given: Json, result: str, error: str = "") -> None:
        """A call that may time out first. With `error` it fails for good."""
        errors = [self.rng.choice(domains.TIMEOUTS)] if self.rng.random() < 0.12 else []
        errors += [error] * (self.rng.choice((1, 1, 2, 3)) if error else 1)
        for attempt, problem in enumerate(errors, 1):
            text = f"Trying again (attempt {attempt})." if attempt > 1 else self._chatter()
            with self.trace.tool(agent, tool, given, text) as call:
                call.output, call.error = "" if problem else result, problem
        if error:
            detail = self.rng.choice((f" It said: {error}", " Someone will have to look at it."))
            raise Stopped(f"Sorry, I could not finish: {tool} failed.{detail}")

    def _refusal(self, role: str, facts: Facts, given: Json | None = None) -> str:
        case, forms = self.case, domains.OBJECTIONS if role == "checker" else domains.REJECTIONS
        if case.ending != role:
            return ""
        is_broken = self.plant is not None and self.plant.wrong is None
        name = next(it for it in (case.suspect, "total", "ref", "key") if it in facts)
        label, shown = case.label(name), facts[name].plain
        if given and label not in given:
            label, shown = "amount_cents", given["amount_cents"]
        form = self.rng.choice(domains.BREAKDOWNS if is_broken else forms)
        return form.format(label=label, value=shown, key=facts.get("ref", facts[name]).plain)

    def _work(self, role: str, agent: Agent, facts: Facts) -> tuple[str, Facts]:
        """An agent's turn: its report, and the values in it (none if it gave up)."""
        turns = {"pricer": self._price, "checker": self._check, "writer": self._write}
        turns |= {"actor": self._act, "finder": self._find, "reader": self._read}
        try:
            if self.common_file and role in ("finder", "reader"):
                self._call(agent, "read_file", {"path": self.common_file[0]}, self.common_file[1])
            return turns[role](agent, facts) if role in turns else self._tell(role, "", facts)
        except Stopped as stop:
            return str(stop), {}

    def _find(self, agent: Agent, facts: Facts) -> tuple[str, Facts]:
        case, given = self.case, self.case.record({"key": facts["key"]})
        if self.rng.random() < 0.2:
            with self.trace.tool(agent, "search_cache", {"query": facts["key"].plain}) as call:
                call.output, call.error = self.rng.choice(domains.MISSES)
        result, found = case.look_up(self.rng)
        self._call(
            agent, case.domain.tools.split()[0], given, result, self._refusal("finder", facts)
        )
        return self._tell("finder", "", case.wanted(found) | facts)

    def _with_terms(self, agent: Agent, facts: Facts) -> Facts:
        if not (case := self.case).terms:
            return facts
        result, terms = case.document(self.rng, case.terms)
        self._call(agent, case.domain.tools.split()[1], case.record({"key": facts["key"]}), result)
        return facts | terms

    def _price(self, agent: Agent, facts: Facts) -> tuple[str, Facts]:
        case, (operands, working) = self.case, FORMULAS[self.case.formula]
        facts = self._slip("pricer", "", self._with_terms(agent, facts), is_prose=True)
        total = respell(self.rng, compute(case.formula, facts), case.currency)
        working = working.format_map({name: it.text for name, it in facts.items()})
        facts = {name: it for name, it in facts.items() if name not in operands} | {"total": total}
        opening = f"{working} comes to {total.text}." if case.shows_working else ""
        return case.prose(self.rng, facts, opening), facts

    def _check(self, agent: Agent, facts: Facts) -> tuple[str, Facts]:
        request = self.case.prose(self.rng, facts, "Checking this against our records.")
        self.trace.say(agent, request)
        with self.trace.span("GUARDRAIL", "records_match", request) as check:
            check.error = self._refusal("checker", facts)
        if check.error:
            raise Stopped(f"I cannot approve this: {check.error.partition(': ')[2]}.")
        return self._tell("checker", "", facts, "Approved.")

    def _write(self, agent: Agent, facts: Facts) -> tuple[str, Facts]:
        case, facts = self.case, self._slip("writer", "", facts, is_prose=False)
        case.stored = case.document(self.rng, facts)
        self._call(agent, *case.writing())
        return self._tell("writer", "user", facts, f"Saved to {case.place}")

    def _read(self, agent: Agent, facts: Facts) -> tuple[str, Facts]:
        self._call(agent, *self.case.reading(self.rng))
        return self._tell("reader", "", self.case.stored[1])

    def _act(self, agent: Agent, facts: Facts) -> tuple[str, Facts]:
        case = self.case
        if case.formula and "total" not in facts:
            facts = facts | {"total": compute(case.formula, self._with_terms(agent, facts))}
        facts = self._slip("actor", "", facts, is_prose=False)
        facts = {name: facts[name] for name in case.needed if name in facts}
        given, money = case.record(facts), "total" if case.formula else "price"
        if self.rng.random() < 0.3:
            given["amount_cents"] = cents = int(Decimal(facts[money].plain) * 100)
            del given[case.label(money)]
            if self.plant and (self.plant.site[0], self.plant.name) == ("actor", money):
                self.plant.written = str(cents)
        if self.rng.random() < 0.15:
            given["idempotency_key"] = self.rng.randbytes(6).hex()
        receipt = f"CNF-{self.rng.randrange(10**5, 10**6)}"
        result = self.rng.choice(domains.RECEIPTS).replace("#", receipt)
        error = self._refusal("actor", facts, given)
        self._call(agent, case.domain.tools.split()[2], given, result, error)
        return self._tell("actor", "user", facts, f"Done, confirmation {receipt}.")
