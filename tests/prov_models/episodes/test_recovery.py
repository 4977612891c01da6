"""Only a step that achieves the same thing recovers a failure."""

import pytest

from deedlog_models.episodes.model import DECLINED, STOPPED
from tests.prov_models.episodes.test_episodes import episode

REFUND = "refund", {"customer_id": "C-1", "order_id": "A-17", "amount": 425}
BOOK = "book", {"user_id": "u1", "start": "Leeds", "end": "York", "seats": 2, "paid": 80}


def shell(line):
    return "bash", {"command": line}


def changed(path):
    return "apply_patch", {"changes": [{"path": path, "kind": "update"}]}


def changed_by_path(path):
    return "apply_patch", {"changes": {path: {"type": "update"}}}


def patch(path, header="*** Update File: "):
    return (
        "apply_patch",
        f"{header}{path}\n@@\n-import one two three four five six\n+import seven eight",
    )


def ship(order, speed="fast"):
    return "ship", {"parcel": {"customer_id": "C-1", "order_id": order, "speed": speed}}


def call(id, name, given, **fields):
    return {"id": id, "name": name, "data": {"input": given}} | fields


@pytest.mark.parametrize(
    ("failed", "later", "how"),
    [
        (REFUND, REFUND, "retry"),
        (REFUND, ("refund", REFUND[1] | {"amount": 42.5}), "correction"),
        (REFUND, ("refund_backup", REFUND[1]), "fallback"),
        (REFUND, ("refund", REFUND[1] | {"order_id": "A-18"}), None),
        (REFUND, ("send_email", REFUND[1]), None),
        (REFUND, ("get_refund", REFUND[1]), None),
        (BOOK, ("book", BOOK[1] | {"paid": 90}), "correction"),
        (BOOK, ("book", BOOK[1] | {"start": "Hull", "end": "Bath", "paid": 20}), None),
        (("get_order", {"id": 17}), ("get_order", {"id": "ORD-17"}), "correction"),
        (("get_order", {"id": 17}), ("get_order", {"id": 117}), None),
        (changed("a.py"), changed("b.py"), None),
        (changed("a.py"), changed("/app/a.py"), "correction"),
        (changed_by_path("/app/a.py"), changed_by_path("/app/b.py"), None),
        (patch("src/a.py"), patch("src/b.py"), None),
        (patch("src/a.py"), patch("/app/src/a.py"), "correction"),
        (patch("b/x.py", "+++ "), patch("b/y.py", "+++ "), None),
        (ship("A-17"), ship("B-17"), None),
        (ship("A-17"), ship("A-17", "slow"), "correction"),
        (("get_rate", "USD"), ("fetch_rate_v2", "USD"), "fallback"),
        (("search", "cheap toner in Leeds"), ("search", "toner in Leeds"), "correction"),
        (("ask", "please refund order 17"), ("ask", "please refund order 18"), None),
        (("orders", {"id": 7, "action": "pay"}), ("orders", {"id": 7, "action": "view"}), None),
        (("sql", "delete from t where id = 7"), ("sql", "select id from t where id = 7"), None),
        (shell("pytest tests/a.py"), shell("cd app && python -m pytest -q"), "correction"),
        (shell("pytest tests/a.py"), shell("pytest tests/"), "correction"),
        (shell("npm test"), shell("npm run test"), "correction"),
        (shell("pytest tests/a.py"), shell("pytest tests/b.py"), None),
        (shell("pytest"), shell("pytest -k easy"), None),
        (shell("pytest"), shell("pytest || true"), None),
        (shell("pytest"), shell("pytest --version"), None),
        (shell("pytest"), shell("git commit -am 'pytest passes' && git push"), None),
        (shell("npm test"), shell("npm install"), None),
        (shell("git push"), shell("git push -u origin fix"), "correction"),
    ],
)
def test_a_later_success_recovers_only_what_it_achieves(failed, later, how):
    run = episode(call(1, *failed, status="error"), call(2, *later))
    assert [recovery.how for recovery in run.recoveries.values()] == [how] * bool(how)


def test_another_model_may_answer_the_same_prompt_but_not_the_next_one():
    failed = call(1, "big", ["rules", "Refund 17"], type="model", status="error")
    same, other = (call(2, "small", [asked], type="model") for asked in ("Refund 17", "Renew 18"))
    assert episode(failed, same).recoveries["1"].how == "fallback"
    assert episode(failed, other).recoveries == {}


@pytest.mark.parametrize("halt", [DECLINED, STOPPED])
def test_a_call_that_was_declined_or_stopped_needs_no_recovery_and_gives_none(halt):
    halted = {"status": "error", "error_type": halt}
    run = episode(call(1, *REFUND, **halted), call(2, *REFUND))
    assert (run.failures, run.recoveries) == ([], {})
    assert episode(call(1, *REFUND, status="error"), call(2, *REFUND, **halted)).recoveries == {}


@pytest.mark.parametrize(
    ("goal", "wrong", "error", "right", "is_recovered"),
    [
        ("", "#W4821", "Error: order not found", "#W4812", True),
        ("", "ORD-1O42", "No such order", "ORD-1042", True),
        ("", "mia_li_368", "user does not exist", "mia_li_3668", True),
        ("Where is 48213?", 48213, "404", 48273, True),
        ("Where is A-1042?", "A-1041", "not found", "A-1042", True),
        ("", "A-1041", "not found", "A-1042", False),
        ("Check W4821 and W4812", "W4821", "not found", "W4812", False),
        ("", "W4821", "the order is locked", "W4812", False),
        ("", "W4821", "not found", "W4937", False),
        ("", "A-1", "not found", "A-7", False),
    ],
)
def test_a_mistyped_id_is_recovered_by_a_near_miss(goal, wrong, error, right, is_recovered):
    start = {"id": "start", "type": "episode.started", "data": {"goal": goal}}
    failed = call(1, "get_order", {"order_id": wrong}, status="error")
    failed["data"]["error"] = error
    run = episode(start, failed, call(2, "get_order", {"order_id": right}))
    assert [recovery.how for recovery in run.recoveries.values()] == ["correction"] * is_recovered
