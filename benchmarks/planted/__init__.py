"""Seeded runs of teams of agents, as stock tracing reports them, each with its ground truth."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from random import Random
from typing import Any, Literal

from benchmarks.planted.domains import COMMON_FILES, DOMAINS, ROLES, Case, Domain
from benchmarks.planted.spans import Trace
from benchmarks.planted.team import Plant, Team
from benchmarks.planted.values import FORMULAS, Facts, compute, draw, spoil

__all__ = ["Fault", "Run", "generate"]

Cast = dict[str, str]  # each role's agent, in the order of their turns


@dataclass(frozen=True)
class Fault:
    trace: int  # an index into `Run.traces`
    agent: str
    how: Literal["altered", "invented", "tool"]
    wrong: str | None  # as the agent first wrote it
    right: str | None  # as the agent last read it
    variant: str  # shift, swap, change, drop or neighbour; an invention's kind; or outage
    is_seen: bool  # a call fails or a checker objects because of it


@dataclass(frozen=True)
class Run:
    traces: list[dict[str, Any]]  # OTLP/JSON export requests, in order of time
    trace_ids: list[str]  # the last is the run that is asked about
    fault: Fault | None
    linked: bool  # the second trace reads what the first one wrote


def generate(seed: int) -> Run:
    rng = Random(f"planted/{seed}")
    domain, today = rng.choice(DOMAINS), date(2026, 1, 5) + timedelta(rng.randrange(300))
    shape = rng.choices(("single", "linked", "lookalike", "overwritten"), (55, 30, 9, 6))[0]
    case = _case(rng, domain, today, seed, may_upload=shape == "linked")
    casts = _casts(rng, case, shape)
    cases, are_led = [case] * len(casts), [rng.random() < 0.5 for _ in casts]
    is_decoy = shape in ("lookalike", "overwritten")
    if is_decoy:
        other = _case(rng, domain, today, seed, may_upload=False, formula=case.formula)
        cases[0] = replace(other, place=case.place)
    fault = plant = None
    if rng.random() < 0.65:
        index = rng.randrange(2) if shape == "linked" else len(casts) - 1
        fault, plant = _plan(rng, case, casts, index, are_led[index], shape == "linked")
    if shape == "overwritten":
        case.stored = case.document(rng, case.wanted(case.rows[0]) | case.asked)
    common = rng.choice(COMMON_FILES) if is_decoy or rng.random() < 0.2 else None
    clock = (today - date(1970, 1, 1)).days * 86_400 + rng.randrange(6 * 3600, 11 * 3600)
    traces = []
    for n, cast in enumerate(casts):
        side = ("intake", "operations")[n]
        trace = Trace(f"planted/{seed}/{n}", clock, f"{domain.name}-{side}", side)
        own = plant if fault and fault.trace == n else None
        Team(trace, cases[n], cast, are_led[n], own, common).play()
        traces.append(trace)
        clock += rng.randrange(2 * 3600, 10 * 3600)
    if fault and plant:
        fault = replace(fault, wrong=plant.written, right=plant.had)
    return Run([it.export() for it in traces], [it.id for it in traces], fault, shape == "linked")


def _row(rng: Random, domain: Domain, today: date, link: str) -> Facts:
    stems = dict(zip(("key", "ref", "price", "count"), domain.stems.split(" "), strict=True))
    kinds = {"key": "id", "ref": "id", "price": "amount", "count": "count", "link": link}
    kinds |= {name: name for name in ("date", "email", "code")}
    return {n: draw(rng, kind, today, stems.get(n, domain.name)) for n, kind in kinds.items()}


def _case(
    rng: Random,
    domain: Domain,
    today: date,
    seed: int,
    may_upload: bool,
    formula: str | None = None,
) -> Case:
    if formula is None:
        formula = rng.choice(domain.formulas.split()) if rng.random() < 0.7 else ""
    link = rng.choice(("path", "url"))
    rows = [_row(rng, domain, today, link) for _ in range(rng.choice((1, 1, 1, 3, 4, 6)))]
    extras = rng.sample(("date", "email", "code", "link"), rng.randint(2, 3))
    asked = {"key": rows[0]["key"]}
    if rng.random() < 0.5:  # the user gives a value that no record holds
        asked[extras[0]] = rows[0][extras[0]]
        for row in rows:
            del row[extras[0]]
    if rng.random() < 0.12:  # a gap in the record, which a sound team leaves open
        del rows[0][extras[-1]]
    terms = {"fee": draw(rng, "amount", today, "4-45"), "rate": draw(rng, "percent", today)}
    terms = {name: it for name, it in terms.items() if formula and name in FORMULAS[formula][0]}
    needed = ["ref", *(["total"] if formula else ["price", "count"]), *extras]
    job = f"{rng.choice(('batch', 'job', 'export'))}-{abs(seed)}{rng.randrange(100, 1000)}"
    places = [f"/mnt/shared/{domain.name}/{job}.txt", f"handover:{domain.name}:{job}"]
    places += [f"https://files.example.net/d/{rng.randbytes(8).hex()}"] * may_upload
    currency, shows, place = rng.choice(("USD", "EUR")), rng.random() < 0.7, rng.choice(places)
    return Case(domain, today, currency, formula, asked, terms, rows, needed, shows, place)


def _casts(rng: Random, case: Case, shape: str) -> list[Cast]:
    names = dict(zip(ROLES, case.domain.agents.split(), strict=True))
    names |= {"relay": rng.choice(("dispatcher", "liaison", "router"))}
    names |= {"writer": "exporter", "reader": "inbox_agent"}
    pricer = ["pricer"] * bool(case.formula and rng.random() < 0.8)
    ending = ["checker"] * (rng.random() < 0.35) + ["actor"]
    if shape in ("single", "lookalike"):
        teams = [["lead", "finder", *pricer, *ending] for _ in range(1 + (shape != "single"))]
    else:
        early, late = (pricer, []) if shape == "linked" and rng.random() < 0.5 else ([], pricer)
        teams = [["lead", "finder", *early, "writer"], ["lead", "reader", *late, *ending]]
    for roles in teams:
        if rng.random() < 0.5:
            roles.insert(rng.randrange(2, len(roles)), "relay")
    casts = [{role: names[role] for role in roles} for roles in teams]
    if shape == "linked":
        casts[1]["lead"] = "operations_lead"
    return casts


def _plan(
    rng: Random, case: Case, casts: list[Cast], index: int, is_led: bool, is_linked: bool
) -> tuple[Fault, Plant]:
    """Choose a fault that reaches the last team's action or answer, and how the run ends."""
    cast = casts[index]
    if rng.random() < 0.1:
        last = casts[-1]
        role = case.ending = "finder" if "finder" in last and rng.random() < 0.3 else "actor"
        fault = Fault(len(casts) - 1, last[role], "tool", None, None, "outage", True)
        return fault, Plant((role, ""), "", None)
    order = [role for team in (casts if is_linked else [cast]) for role in team if role != "lead"]
    own = list(cast)[1:]
    sites = [(role, "") for role in own if role not in ("relay", "checker")]
    sites += [("lead", rng.choice([*own[1:], own[-1]]))] * is_led
    sites += [("lead", "finder")] * ("finder" in own and (len(case.asked) > 1 or not is_linked))
    role, at = site = rng.choice(sites)
    turn = order.index(at or role, order.index(own[0]))  # both teams may have a relay
    before, after = order[:turn], order[turn:]
    known = case.rows[0] | case.asked | case.terms
    names = [name for name in case.needed if name in known]
    if at == "finder":
        names = [name for name in case.asked if name != "key" or not is_linked]
    elif case.formula and ("pricer" in before or role == "actor"):
        known["total"] = compute(case.formula, known)
        names += ["total"] * 2 * ("pricer" in before)
    elif role == "pricer":
        names += [*case.operands(), "price"] * case.shows_working
    else:
        names += ["price", *(name for name in case.operands() if name not in case.terms)]
    name = case.suspect = rng.choice(names)
    may_invent = name not in (*case.asked, *case.terms, "total", "count")
    is_invented = may_invent and (name != "price" or role == "finder") and rng.random() < 0.35
    while True:
        variant, wrong = spoil(rng, known[name])
        if is_invented:
            link = known[name].kind if name == "link" else "url"
            wrong = _row(rng, case.domain, case.today, link)[name]
            variant = wrong.kind
        elif role == "finder" and case.rows[1:] and name in case.rows[1] and rng.random() < 0.6:
            variant, wrong = "neighbour", rng.choice(case.rows[1:])[name]
        if is_invented and any(name in row and row[name] == wrong for row in case.rows[1:]):
            continue
        if name in case.operands():
            total = compute(case.formula, known | {name: wrong})
            if float(total.plain) <= 0 or total == compute(case.formula, known):
                continue
        if wrong != known[name]:
            break
    if is_invented:
        del case.rows[0][name]
    if name == "key":
        case.ending = "finder"
    elif rng.random() < 0.78:
        case.ending = "checker" if "checker" in after and rng.random() < 0.7 else "actor"
    how: Literal["invented", "altered"] = "invented" if is_invented else "altered"
    fault = Fault(index, cast[role], how, None, None, variant, bool(case.ending))
    return fault, Plant(site, name, wrong)
