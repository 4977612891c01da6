"""The checks on stock traces and real runs, and on content of any shape."""

import json
import random

from deedlog_models.concerns.checking import concerns_of
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.importer.memory import read_log
from tests.prov_models.concerns.runs import assert_quotes_are_real, call, episodes_of, person, say
from tests.support.harness import data_folder

CHANGES = ("book_", "cancel_", "send_certificate", "update_")


def checked(*paths):
    episodes = Episodes(read_log(*paths))
    names = [name for name in episodes.names() if not name.startswith("deedlog:")]
    found = [concerns_of(episodes, name) for name in names]
    for concern in (concern for concerns in found for concern in concerns):
        assert_quotes_are_real(episodes, concern)
    return found


def test_each_everyday_failure_has_its_concern_and_no_sound_run_has_one():
    folder = data_folder("silent")
    for name, truth in json.loads((folder / "truth.json").read_text()).items():
        earlier = folder.glob("f07a*") if name.startswith(("f07b", "f07c")) else ()
        found = [(one.kind, one.began.event.agent) for one in checked(*earlier, folder / name)[-1]]
        is_expected = truth["kind"] not in (None, "none is required")
        assert (name, found) == (name, [(truth["kind"], truth["agent"])] * is_expected)


def test_successful_airline_runs_are_left_alone_until_their_one_change_is_removed(tmp_path):
    runs = json.loads((data_folder("tau-bench") / "gpt-4o-airline.json").read_text())
    sound, cut = [run for run in runs if run["reward"] == 1], []
    for run in sound:
        turns = run["traj"]
        changes = [
            at
            for at, turn in enumerate(turns)
            for made in turn.get("tool_calls") or ()
            if made["function"]["name"].startswith(CHANGES)
            and not turns[at + 1]["content"].startswith("Error")
        ]
        cut += [run | {"traj": turns[:at] + turns[at + 2 :]} for at in changes if len(changes) == 1]
    for name, chosen in (("sound", sound), ("cut", cut)):
        (tmp_path / f"{name}.json").write_text(json.dumps(chosen))
    assert sum(map(bool, checked(tmp_path / "sound.json"))) <= 0.03 * len(sound)
    kinds = [{concern.kind for concern in found} for found in checked(tmp_path / "cut.json")]
    assert sum("unbacked" in found for found in kinds) >= 0.9 * len(cut) > 0


def test_nobody_in_the_web_research_logs_is_accused():
    assert not any(checked(*sorted(data_folder("who-and-when").glob("*.json"))))


WORDS = [
    *[
        "I have refunded",
        "under $500",
        "Showing 1-2 of 9",
        "actually",
        "from",
        "to",
        "as of",
        "don't delete",
        "1e400",
    ],
    *[
        "2026-02-30",
        "12:00",
        "a@b.example",
        "1,234.50",
        "1,243.50",
        "٣٤",
        "²",
        "0",
        "kg",
        "lb",
        "EUR",
        "\n",
        "```",
        "�",
        ": ",
        ", ",
    ],
    *(
        "9" * 5000,
        "GB33BUKB20201555555555",
        "| a | b |\n| 1 | 2 |",
        "SELECT",
        "https://x.example/?",
    ),
]
KEYS = [
    "id",
    "amount",
    "price",
    "status",
    "total",
    "page",
    "next",
    "updated",
    "to",
    "command",
    "sql",
    "method",
    "url",
    "currency",
]
TOOLS = [
    "get_item",
    "refund_order",
    "bash",
    "http",
    "send_email",
    "web_fetch",
    "save_memory",
    "delete_logs",
    "x",
]


def test_content_of_any_shape_gives_no_error_and_only_real_quotes():
    dice = random.Random(30)

    def text():
        return " ".join(dice.choices(WORDS, k=dice.randint(0, 6)))

    def value(depth=0):
        match dice.randint(0, 6 if depth < 3 else 2):
            case 0:
                return dice.choice([None, True, False, 0, -3, 1243.5, 10**30, 1e-9, ""])
            case 1 | 2:
                return text()
            case 3:
                return [value(depth + 1) for _ in range(dice.randint(0, 3))]
            case 4:
                return json.dumps(value(depth + 1))
        return {key: value(depth + 1) for key in dice.sample(KEYS, dice.randint(0, 4))}

    def steps():
        model = {"type": "model", "agent": "clerk", "data": {"input": value(), "output": value()}}
        made = call(dice.choice(TOOLS), value(), value())
        return dice.choice([[made], [made], [made] * 4, [say(value())], [person(text())], [model]])

    runs = {f"r{n}": [text(), *(step for _ in range(6) for step in steps())] for n in range(150)}
    episodes = episodes_of(**runs)
    found = [concern for name in runs for concern in concerns_of(episodes, name)]
    assert found
    for concern in found:
        assert_quotes_are_real(episodes, concern)
