"""Lays out each view of an explanation packet as a page.

A page shows nothing but what the view's JSON holds.
"""

from collections.abc import Iterator

from deedlog.answers.attribution import NOTHING_SINGLED_OUT, is_weak
from deedlog.answers.log import Json
from deedlog.io.text import counted
from deedlog_models.episodes.model import HALTS
from deedlog_models.packets.resources import UNITS
from deedlog_models.reports.requirements import kept_for
from deedlog_services.pages.blocks import (
    Block,
    Code,
    Heading,
    Items,
    Mark,
    Page,
    Table,
    Text,
    Tone,
    shown,
)
from deedlog_services.pages.packet_concerns import concern_blocks
from deedlog_services.pages.packet_steps import (
    content_text,
    failures_table,
    is_guessed,
    reviews_table,
    trace_blocks,
)


def page(view: Json) -> Page:
    """Lay out a packet's user, public, developer, auditor or regulator view."""
    packet, name = view["packet"], view["view"]
    if name == "public":
        about = "Counts over the latest finished tasks. They describe no single task or person."
        return Page("How the system has performed", about, list(_public(packet)))
    part = f", the part of {packet['agent']}" if packet["agent"] else ""
    if name == "user":
        about = f"Reference {packet['episode']}{part}"
        return Page("What happened, and why", about, list(_user(packet)))
    body = {"developer": _developer, "auditor": _auditor, "regulator": _regulator}[name]
    about = f"Explanation packet, {name} view, up to record {packet['head']}"
    return Page(f"{packet['episode']}{part}", about, [*_verdict(view), *body(view)])


def _user(packet: Json) -> Iterator[Block]:
    # Never green: a run that went well may have refused its reader.
    yield Text(packet["summary"]["text"], "bad" if packet["outcome"] == "error" else "plain")
    titles = ("Why", "How it was done", "What it means for you", "How to appeal")
    for key, title in zip(("why", "how", "meaning", "appeal"), titles, strict=True):
        yield from (Heading(title), Items([statement["text"] for statement in packet[key]]))


def _public(packet: Json) -> Iterator[Block]:
    smallest = packet["smallest_group"]
    if packet["episodes"] is None:
        yield Text(f"Fewer than {smallest} tasks have finished, so nothing is shown.", "plain")
        return

    def count(value: int | None) -> object:
        return Mark("suppressed", "plain") if value is None else f"{value:,}"

    yield Text(f"{packet['episodes']:,} finished tasks are counted.", "plain")
    yield Heading("Outcomes")
    labels = {"ok": "Succeeded", "error": "Did not succeed", "unknown": "Outcome not recorded"}
    yield Table([], [[labels[name], count(total)] for name, total in packet["outcomes"].items()])
    yield Heading("Automatic checks of the record")
    yield Table([], [[name.capitalize(), count(total)] for name, total in packet["gates"].items()])
    yield Heading("By group")
    rows = [
        [cohort["name"], cohort["episodes"], count(cohort["ok"]), count(cohort["error"])]
        for cohort in packet["cohorts"]
    ]
    yield Table(["Group", "Tasks", *list(labels.values())[:2]], rows, "No group can be shown.")
    yield Text(
        f"To protect individuals, counts and groups below {smallest} are suppressed, "
        "along with enough others that a total does not give them away."
    )


def _verdict(view: Json) -> Iterator[Block]:
    """The box at the top of a page, which gives the outcome and whether the gate passed."""
    packet, gate = view["packet"], view["gate"]
    status = _outcome_in_words(packet["outcome"])
    failed = [check for check in gate["checks"] if check["passed"] is False]
    failed_checks = ""
    for mode, label in (("block", "Blocking"), ("warn", "Warning")):
        if names := [check["name"].replace("_", " ") for check in failed if check["mode"] == mode]:
            failed_checks += f" {label}: {', '.join(names)}."
    if not gate["recorded"]:
        yield Text(
            f"Provisional: no packet is recorded until the episode ends.{failed_checks}", "warn"
        )
    elif not gate["passed"]:
        yield Text(f"The outcome is {status}, and the gate failed.{failed_checks}", "bad")
    else:
        tone: Tone = "warn" if failed or status != "ok" else "good"
        yield Text(f"The outcome is {status}, and the gate passed.{failed_checks}", tone)


def _outcome_in_words(outcome: Json) -> str:
    end = outcome["end"]
    is_guess = end and end["record"] == outcome["verdict"] and is_guessed(end, "status")
    return str(outcome["status"]) + " by its publisher's guess" * bool(is_guess)


def _gate(gate: Json) -> Iterator[Block]:
    def result(check: Json) -> Mark:
        if check["passed"] is None:
            return Mark("too few" if check["code"] == "too_few" else "n/a", "plain")
        if check["passed"]:
            return Mark("passed", "good")
        return Mark("warning", "warn") if check["mode"] == "warn" else Mark("failed", "bad")

    rows = [
        [
            check["name"],
            result(check),
            check["mode"],
            check["value"],
            check["threshold"],
            check["detail"],
            check["evidence"],
        ]
        for check in gate["checks"]
    ]
    yield Table(["Check", "Result", "Mode", "Value", "Threshold", "Detail", "Records"], rows)
    yield Table([], [["Gate policy (SHA-256)", gate["policy"]]])


def _outcome(packet: Json) -> Iterator[Block]:
    outcome = packet["outcome"]
    status, scores, confidence = (
        _outcome_in_words(outcome),
        outcome["evaluation"],
        outcome["confidence"],
    )
    rows: list[list[object]] = [["Outcome", f"{status}{_record_note(outcome['verdict'])}"]]
    if outcome["end"] and (said := content_text(outcome["end"])):
        rows.append(["End", said])
    rows.append(
        [
            "Confidence",
            confidence and f"{confidence['confidence']:g}{_record_note(confidence['record'])}",
        ]
    )
    if scores:
        figures = ", ".join(
            f"{metric.upper()} {shown(scores[metric])}" for metric in ("pei", "frr", "ti")
        )
        verdict = "certified" if scores["certified"] else "not certified"
        rows.append(["Evaluation", f"{figures}; {verdict}{_record_note(scores['index'])}"])
    attribution = outcome["attribution"] or {"fault": None, "agents": []}
    if fault := attribution["fault"]:
        step = f"{fault['tool'] or 'step'} “{fault['event']}”{_record_note(fault['index'])}"
        step += f" of the episode “{fault['episode']}”" * (fault["episode"] != packet["episode"])
        why = (
            f"Signs: {', '.join(fault['signals'])}. "
            f"The path from it to the outcome is {fault['path']}."
        )
        if fault["guessed"]:
            why += f" The step's {' and '.join(fault['guessed'])}: its publisher's guess."
        basis = "inferred" if fault["guessed"] else fault["basis"]
        if is_weak(fault["signals"], fault.get("confidence")):
            rows.append(["Fault", f"{NOTHING_SINGLED_OUT} A place to read first is {step}."])
        else:
            rows.append([f"Fault ({basis})", f"{fault['agent']}, in {step}. {why}"])
    if opinion := outcome.get("opinion"):
        words = f"{opinion['note']} {opinion.get('opinion', '')}".strip()
        rows.append(["A model's opinion", words + _record_note(opinion["index"])])
    yield from (Heading("Outcome"), Table([], rows))
    if shares := [
        [agent["name"], agent["steps"], f"{agent['share']:.0%}", f"{agent['dependence']:.0%}"]
        for agent in attribution["agents"]
    ]:
        others = f" Left out: {attribution['other_agents']} with fewer steps."
        note = "The steps that the outcome rests on, upstream ones too. A share is not blame."
        yield Text(note + others * bool(attribution["other_agents"]))
        yield Table(["Agent", "Steps", "Share", "Dependence"], shares)


def _resources(resources: Json) -> Iterator[Block]:
    def amount(resource: Json) -> str:
        basis = resource["basis"] + "; some calls gave no figure" * resource["partial"]
        return basis if resource["value"] is None else f"{shown(resource['value'])} ({basis})"

    rows = [["Steps", f"{resources['steps']}, of which {counted(resources['actions'], 'action')}"]]
    rows += [[label, amount(resources[name])] for name, label in UNITS.items()]
    if factors := [
        f"{name} = {factor:g}"
        for name, factor in resources["factors"].items()
        if factor is not None
    ]:
        rows.append(["Factors for estimates", ", ".join(factors)])
    yield from (Heading("Resources"), Table([], rows))


def _links(packet: Json) -> Iterator[Block]:
    links = packet["links"]
    rows = [["the team", None, links["team"]]] if packet["agent"] else []
    rows += [
        [f"agent {agent['name']}", agent["after"], agent["packet"]] for agent in links["agents"]
    ]
    rows += [
        [
            f"upstream {upstream['episode']}",
            f"used by record {shown(upstream['through'][:8])}",
            upstream["packet"],
        ]
        for upstream in links["upstream"]
    ]
    yield from (Heading("Linked packets"), Table(["Packet of", "Depends on", "Route"], rows))


def _evidence(packet: Json) -> Iterator[Block]:
    keys = ("id", "sha256", "generated", "used", "cites")
    rows = [[artifact.get(key) for key in keys] for artifact in packet["evidence"]]
    yield Heading("Evidence")
    yield Table(["Artifact", "SHA-256", "Made by", "Used by", "Cited by"], rows)


def _warnings(packet: Json) -> Iterator[Block]:
    """Warnings of reads of bad memory, and of what agents used but never declared."""
    for bad_read in packet["memory"]["bad_reads"]:
        written = bad_read["written"]
        yield Text(
            f"Record {bad_read['read']['index']} read “{bad_read['artifact']}” from memory. It was "
            f"written in record {written['index']}, in the episode “{written['episode']}” "
            f"({bad_read['basis']} link). That {bad_read['judged']} "
            f"was judged bad{_record_note(bad_read['review'])}.",
            "warn",
        )
    undeclared = [step for step in packet["trace"] if step["derived"]["undeclared"]]
    if used := dict.fromkeys(
        f"{step['agent']} used the {step['type']} {step['name']}" for step in undeclared
    ):
        yield Text(f"Never declared: {'; '.join(used)}.", "warn")


def _developer(view: Json) -> Iterator[Block]:
    packet = view["packet"]
    yield from (*_warnings(packet), *concern_blocks(packet))
    intent = packet["intent"]
    yield Heading("Intent")
    yield Table(
        [], [["Task", intent.get("task")], ["Start", content_text(intent)]] if intent else []
    )
    yield from (*_outcome(packet), Heading("Gate"), *_gate(view["gate"]), Heading("Failures"))
    errors = (step for step in packet["trace"] if step.get("status") == "error")
    failures = [step for step in errors if step.get("error_type") not in HALTS]
    yield failures_table(failures, "No step failed.")
    yield from (Heading("Trace"), *trace_blocks(packet, packet["trace"]), *_evidence(packet))
    yield from (Heading("Reviews"), reviews_table(packet, packet["reviews"]))
    yield from (*_resources(packet["resources"]), *_links(packet))


def _auditor(view: Json) -> Iterator[Block]:
    packet, records = view["packet"], {record["index"]: record for record in view["records"]}
    yield Text(
        "This page proves nothing by itself. Take this view as JSON, and check it offline with "
        "a key that you got another way: deedlog verify FILE --key VKEY. That does not recompute "
        "the links between steps or the warnings about them, which are the ledger's word.",
        "plain",
    )
    yield from concern_blocks(packet)
    yield from (Heading("Proofs"), Text("Every record is proved under this signed checkpoint:"))
    yield Code(view["checkpoint"])
    signed = packet["signature"] or {}
    labels = ("Packet's record", "Recorded at", "Leaf hash", "Explainer's key", "Signature")
    keys = ("record", "recorded_at", "leaf_hash", "key", "signature")
    rows = [[label, signed.get(key)] for label, key in zip(labels, keys, strict=True)]
    rows.append(["Records with proofs", len(records)])
    rows.append(["Cosigned checkpoints", len(view["witnessed"])])
    yield from (Table([], rows), Heading("Gate"), *_gate(view["gate"]), *_outcome(packet))

    def with_content(claim: Json) -> Json:
        record = records[claim["record"]]
        return claim | {"data": record["event"].get("data"), "erased": record["content"] is None}

    steps = [packet["intent"], *packet["trace"], packet["outcome"]["end"], *packet["reviews"]]
    yield from (Heading("Replay"), *_warnings(packet))
    yield from trace_blocks(packet, [with_content(step) for step in steps if step])
    yield from (*_evidence(packet), *_resources(packet["resources"]), *_links(packet))


def _regulator(view: Json) -> Iterator[Block]:
    packet = view["packet"]
    yield Text("This is evidence about one episode. It is no statement of compliance.", "plain")
    yield from concern_blocks(packet)
    yield from (Heading("Controls"), *_gate(view["gate"]), *_warnings(packet))
    asked = [
        f"{'passed' if release['passed'] else 'refused'} at head {release['head']}"
        f"{_record_note(release['record'])}"
        for release in packet["releases"]
    ]
    yield Table([], [["Gate asked by agents", "; ".join(asked) or "never"]])
    yield Heading("Policies applied")
    yield failures_table(
        [step for step in packet["trace"] if step["type"] == "policy"], "None recorded."
    )
    incidents = [review for review in packet["reviews"] if review.get("name") == "incident"]
    others = [review for review in packet["reviews"] if review.get("name") != "incident"]
    yield from (Heading("Oversight and appeals"), reviews_table(packet, others))
    yield from (Heading("Incidents"), reviews_table(packet, incidents), *_outcome(packet))
    declared = {declaration["agent"]: declaration for declaration in packet["declarations"]}
    keys = ("index", "kind", "owner", "version", "model")
    rows = [
        [name, *(declared.get(name, {"index": "not declared"}).get(key) for key in keys)]
        for name in dict.fromkeys(step["agent"] for step in packet["trace"])
    ]
    yield Heading("Agents")
    yield Table(["Agent", "Declaration", "Kind", "Owner", "Version", "Model"], rows)
    custody = packet["custody"]
    yield Heading("Record keeping")
    counts = (
        f"{custody['records']}: {custody['signed']} signed by some key, {custody['erased']} erased"
    )
    rows = [
        ["Records", counts],
        ["Recorded", f"{custody['first_recorded_at']} to {custody['last_recorded_at']}"],
        ["Content is kept", kept_for(custody["retention_seconds"])],
    ]
    yield from (Table([], rows), *_resources(packet["resources"]))


def _record_note(record: int | None) -> str:
    return "" if record is None else f" (record {record})"
