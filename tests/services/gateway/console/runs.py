"""Episodes that the demo does not make."""

HTML = '<img src=x onerror="window.pwned=1"></script><script>window.pwned=1</script>{{7*7}}'
HOSTILE = "a/b?c#d %41 <b>&\"'"
FORMULA = "=HYPERLINK(1)"
LARGE = 2**70 + 1


def step(episode, id, type="tool", agent="worker", **fields):
    who = {} if type.startswith("episode.") else {"agent": agent}
    return {"episode": episode, "id": id, "type": type} | who | fields


def hostile():
    """Markup wherever a publisher can put text, in a run that fails."""
    names = {"agent": HTML, "role": HTML, "team": HTML, "name": HTML}
    data = {"output": HTML, HTML: "nul\x00 lone\ud800 \u202eturned", "order": LARGE}
    return [
        step(HOSTILE, "s", "episode.started", task=HTML, data={"goal": HTML}),
        step(HOSTILE, "d", "delegation", FORMULA, to=[HTML], data={"text": HTML}),
        step(HOSTILE, HTML, **names, status="error", error_type=HTML, generated=[HTML], data=data),
        step(HOSTILE, "x", "episode.ended", status="error"),
    ]


def long_run(name, steps):
    """Six agents in turn. The step in the middle fails, and all that follows depends on it."""
    events = [step(name, "start", "episode.started")]
    for n in range(steps):
        fields = {"team": f"team-{n % 6 // 3}", "name": f"tool-{n % 7}", "data": {"input": n}}
        fields |= {"parents": [f"e{n - 1}"] if n else []}
        fields |= {"status": "error"} if n == steps // 2 else {}
        events.append(step(name, f"e{n}", agent=f"agent-{n % 6}", **fields))
    return [*events, step(name, "end", "episode.ended", status="error", parents=[events[-1]["id"]])]


def short_run(name, status="ok", **data):
    return [
        step(name, "start", "episode.started"),
        step(name, "work", name="look_up", parents=[], data=data),
        step(name, "end", "episode.ended", status=status, parents=["work"]),
    ]
