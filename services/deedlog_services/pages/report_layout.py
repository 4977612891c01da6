"""The report as a printable page. It shows nothing but what the report's JSON holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from deedlog.io.text import counted
from deedlog_models.packets.resources import UNITS
from deedlog_models.reports.requirements import kept_for
from deedlog_services.pages.blocks import Bars, Block, Code, Heading, Mark, Page, Table, Text
from deedlog_services.pages.packet_steps import OUTCOMES, STATES

Shown = Mapping[str, Any]  # a `Report`, to which the reader may have added its `audit`
_MAX_BARS = 45
_MAX_FAILED_LISTED = 10
_FRAMEWORKS = {
    "eu_ai_act": "EU AI Act (2024/1689)",
    "nist_ai_rmf": "NIST AI RMF",
    "iso_42001": "ISO/IEC 42001",
}
_RESULTS = {
    "passed": Mark("passed", "good"),
    "warned": Mark("warned", "warn"),
    "failed": Mark("failed", "bad"),
    "not_applicable": Mark("n/a", "plain"),
}


def page(report: Shown) -> Page:
    """Lay out the evidence report, with the reader's own audit if it has one."""
    scope = report["scope"]
    since = _time(scope["since"]) if scope["since"] else "the ledger's first record"
    until = f"before {_time(scope['until'])}" if scope["until"] else _time(report["as_of"])
    only = "".join(f", {key} {scope[key]}" for key in ("team", "task") if scope[key])
    only += ", by when runs happened" * (scope.get("clock") == "event")
    sections = (
        _summary,
        _requirements,
        _volume,
        _gates,
        _oversight,
        _parity,
        _resources,
        _record_keeping,
    )
    return Page(
        "Evidence report",
        f"{report['origin']}{only}: from {since} to {until}. As of {_time(report['as_of'])}, "
        f"with {counted(report['size'], 'record')} in the log.",
        [block for section in sections for block in section(report)],
    )


def _time(stamp: str) -> str:
    return f"{stamp[:10]} {stamp[11:19]} UTC".replace(" 00:00:00", "")


def _summary(report: Shown) -> Iterator[Block]:
    audit, volume, gates = report.get("audit"), report["volume"], report["gates"]
    yield Text(report["caveat"], "plain")
    if audit is None:
        yield Text("The log was not audited for this report.", "warn")
    elif not audit["verified"]:
        yield Text(f"The audit FAILED, so nothing here can be relied on: {audit['error']}", "bad")
    else:
        passed = f"The audit of all {audit['size']:,} records of the log passed"
        if audit["own_key"]:
            yield Text(f"{passed}, against the key given by whoever made this report.", "good")
        else:
            doubt = "but against the key that the ledger itself states: it is not independent"
            yield Text(f"{passed}, {doubt}.", "warn")
    outcomes = ", ".join(f"{count:,} {name}" for name, count in volume["outcomes"].items())
    rows = [
        ["Episodes", f"{volume['episodes']:,} ({outcomes})"],
        ["Gate", f"{gates['passed']:,} passed, {gates['failed']:,} failed"],
        ["Open appeals", report["appeals"]["open"]],
        ["Open incidents", report["incidents"]["open"]],
    ]
    yield Table([], rows)


def _requirements(report: Shown) -> Iterator[Block]:
    for row in report["requirements"]:
        yield Heading(f"Requirement: {row['topic'].lower()}")
        missing = "\n".join(row["missing"]) or "Nothing found."
        rows = [[label, row[key]] for key, label in _FRAMEWORKS.items()]
        rows += [["Evidence", row["evidence"]], ["Missing, or to look into", missing]]
        yield Table([], [*rows, ["No ledger can show", row["outside_the_ledger"]]])


def _volume(report: Shown) -> Iterator[Block]:
    volume = report["volume"]
    date_length, unit = (10, "day") if len(volume["days"]) <= _MAX_BARS else (7, "month")
    bars: dict[str, Counter[str]] = defaultdict(Counter)
    for day in volume["days"]:
        bars[day["day"][:date_length]].update(
            {str(outcome): day[str(outcome)] for outcome in OUTCOMES}
        )
    yield Heading("Volume")
    yield Text(
        f"{counted(volume['episodes'], 'episode')} began in this period, with "
        f"{counted(volume['steps'], 'step')} in {counted(volume['records'], 'record')}, of which "
        f"{volume['signed']:,} carry a signature, which may be a relay's and not an agent's. "
        f"Their outcomes, by {unit}:"
    )
    yield Bars(
        OUTCOMES,
        [
            (period, [counts[str(outcome)] for outcome in OUTCOMES])
            for period, counts in bars.items()
        ],
    )


def _gates(report: Shown) -> Iterator[Block]:
    gates = report["gates"]
    yield Heading("Gate results")
    yield Text(
        f"Of the finished episodes, {gates['passed']:,} passed and {gates['failed']:,} failed. "
        f"Of the results that agents put to the gate before release, {gates['released']:,} "
        f"passed and {gates['refused']:,} did not."
    )
    rows = [(check["name"], [check[key] for key in _RESULTS]) for check in gates["checks"]]
    yield Bars(list(_RESULTS.values()), rows)
    if failed := [list(episode.values()) for episode in gates["listed"][:_MAX_FAILED_LISTED]]:
        yield Table(["Failed episode", "Packet's record", "Checks"], failed)
        yield from _omitted_note(gates["failed"] - len(failed))
    yield Table(["Gate policy (SHA-256)", "Episodes"], list(gates["policies"].items()))


def _oversight(report: Shown) -> Iterator[Block]:
    yield Heading("Oversight")
    yield Table(["Kind of review", "Recorded"], list(report["oversight"]["reviews"].items()))
    for key in ("incidents", "appeals"):
        found = report[key]
        yield Heading(key.capitalize())
        yield Text(f"Filed in this period: {found['filed']:,}. Still open: {found['open']:,}.")
        rows = [
            [
                request["episode"],
                request["index"],
                _time(request["recorded_at"]),
                STATES[request["open"]],
            ]
            for request in found["listed"]
        ]
        yield from [Table(["Episode", "Record", "Filed", "State"], rows)] if rows else ()
        yield from _omitted_note(found["omitted"])


def _parity(report: Shown) -> Iterator[Block]:
    parity, min_group = report["parity"], report["scope"]["min_group"]
    yield Heading("Parity")
    if parity["gap"] is None:
        yield Text(f"Too few to tell: two cohorts need {min_group} known outcomes each.")
    else:
        gap = f"The success rates of cohorts differ by up to {100 * parity['gap']:.1f} points."
        yield Text(f"{gap} A gap shows where to look; it does not show its cause.")
    if groups := parity["cohorts"]:
        yield Bars(
            OUTCOMES[:2],
            [(cohort["name"], [cohort["ok"], cohort["n"] - cohort["ok"]]) for cohort in groups],
        )
        rows = [
            [
                cohort["name"],
                cohort["n"],
                f"{cohort['value']:.1%}",
                f"{cohort['low']:.1%} to {cohort['high']:.1%}",
            ]
            for cohort in groups
        ]
        yield Table(["Cohort", "Outcomes", "Success", "95% interval"], rows)
    if too_few := parity["too_few"]:
        yield Text(f"Left out, with under {min_group} outcomes: {counted(too_few, 'cohort')}.")


def _resources(report: Shown) -> Iterator[Block]:
    rows = []
    for name, label in UNITS.items():
        resource = report["resources"][name]
        counts = ", ".join(
            f"{count:,} {basis}" for basis, count in resource["episodes"].items() if count
        )
        rows.append([label, resource["reported"], resource["estimated"], counts])
    yield Heading("Resources")
    yield Table(["Figure", "Reported", "Estimated", "Episodes"], rows)
    yield Text("Estimates come from the operator's factors. What is unknown is in no total.")


def _record_keeping(report: Shown) -> Iterator[Block]:
    keeping = report["keeping"]
    yield Heading("Erasures, in the whole ledger")
    rows = [list(cause.values()) for cause in report["erasures"]["causes"]]
    yield Table(["Cause", "Erasures", "Records"], rows, "None in this period.")
    holds = f"Legal holds in force: {keeping['holds']:,}."
    yield Text(f"Content is kept {kept_for(keeping['retention_seconds'])}. {holds}")
    yield Heading("The checkpoint that this report rests on")
    yield Code(report["checkpoint"])
    if key := report.get("audit") and report["audit"].get("key"):
        yield Table([], [["Audited with the key", key]])


def _omitted_note(count: int) -> Iterator[Block]:
    if count:
        yield Text(f"And {count:,} more.")
