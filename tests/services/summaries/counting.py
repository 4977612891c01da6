"""Figures by brute force: every episode is assembled and attributed anew, and nothing is kept."""

from collections import Counter

from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes


def counted(log):
    """Each count, as a Counter of the episodes behind it."""
    episodes, found = Episodes(log), {}

    def add(key, name, count=1):
        if count:
            found.setdefault(key, Counter())[name] += count

    for episode in map(episodes.get, episodes.names()):
        name, answer = episode.name, attribute(episodes, episode.name)
        is_finished = bool(episode.end or episode.verdict)
        unrepaired = any(it.id not in episode.recoveries for it in episode.failures)
        is_bad = episode.outcome == "unknown" and (answer["trouble"] == "failure" or unrepaired)
        has_failed = is_finished and (episode.outcome == "error" or is_bad)
        fault = (
            answer["fault"]
            if has_failed and answer["fault"] and not answer["fault"]["weak"]
            else None
        )
        add("episodes", name)
        add(episode.outcome, name)
        add("running", name, not is_finished)
        add("failures", name, has_failed)
        add("unclear", name, has_failed and not fault)
        add("records", name, len(episode.records))
        add("requests", name, len(episode.open_requests))
        for level in ("agent", "team"):
            for step in episode.steps:
                party = getattr(step.party, level) or ""
                add(f"{level}/{party}/steps", name)
                add(f"{level}/{party}/errors", name, step.is_failure)
                add(
                    f"{level}/{party}/tokens",
                    name,
                    step.event.usage and step.event.usage.input_tokens,
                )
                add(
                    f"{level}/{party}/tokens",
                    name,
                    step.event.usage and step.event.usage.output_tokens,
                )
            if fault:
                add(f"{level}/{fault[level] or ''}/originated_{fault['basis']}", name)
    return found


def check(log, ask, list_episodes):
    """`ask(name, **asked)` gives a route's answer, and `list_episodes(**filters)` the names."""
    truth = counted(log)

    def total(key):
        return truth.get(key, Counter()).total()

    census = {key: total(key) for key in ("episodes", "running", "failures", "unclear")}
    outcomes = {key: total(key) for key in ("ok", "error", "unknown")}
    for level in ("agent", "team"):
        answer = ask("attribution", level=level)
        assert {key: answer[key] for key in census} == census and answer["outcomes"] == outcomes
        assert answer["elsewhere"] == 0
        for row in answer["rows"]:
            for measure in (
                "steps",
                "errors",
                "tokens",
                "originated_recorded",
                "originated_inferred",
            ):
                key = f"{level}/{row['name'] or ''}/{measure}"
                assert (row[measure] or 0) == total(key), key
                assert set(list_episodes(counted=key)) == set(truth.get(key, ())), key
    groups = ask("failures")["groups"]
    assert Counter(name for it in groups for name in it["episodes"]) == truth.get(
        "failures", Counter()
    )
    for group in groups:
        assert sorted(list_episodes(failure=group["id"])) == sorted(group["episodes"])
        assert group["count"] == len(group["episodes"]) == sum(it["count"] for it in group["trend"])
    for by in ("model", "week"):
        rows = ask("compare", by=by, clock="event")["rows"]
        assert all(
            sum(it[key] for it in rows) == census[key]
            for key in ("episodes", "running", "failures")
        )
    report = ask("report")
    assert (report["volume"]["records"], report["volume"]["outcomes"]) == (
        total("records"),
        outcomes,
    )
    asking = Counter(
        it["episode"] for it in ask("inbox")["waiting"] if it["kind"] in ("appeal", "incident")
    )
    assert asking == truth.get("requests", Counter())
    assert report["appeals"]["open"] + report["incidents"]["open"] == total("requests")
    assert set(list_episodes(fault="unclear")) == set(truth.get("unclear", ()))
    return census
