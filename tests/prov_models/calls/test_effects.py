import pytest

from deedlog_models.calls.deeds import base_of, words_in
from deedlog_models.calls.effects import nature_of


@pytest.mark.parametrize(
    ("name", "effect"),
    [
        *((name, "looks") for name in ["get_order", "orders.list", "refundStatus", "SearchKB"]),
        *((name, "looks") for name in ("mcp__github__get_issue", "latest-release", "think")),
        *((name, "changes") for name in ["refund_order", "hotels.book", "CreateTransfer"]),
        *((name, "changes") for name in ("mcp__slack__post_message", "mark_as_read", "check_in")),
        *(
            (name, "unknown")
            for name in ["customer_order", "supplier_record", "open-slots", "python"]
        ),
    ],
)
def test_a_name_in_any_style_tells_the_effect(name, effect):
    assert nature_of(name, {"id": 7}).effect == effect


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("git log --oneline | head -3", "looks"),
        ("grep -rn 'rm -rf' src > /dev/null", "looks"),
        ("cd app && pytest -q 2>&1", "looks"),
        ("kubectl -n prod rollout status deploy/api", "looks"),
        ("kubectl -n prod logs deploy/api", "looks"),
        ("kubectl apply -f api.yaml --dry-run=server", "looks"),
        ("curl -s https://shop.example/orders/7", "looks"),
        ("psql -c 'SELECT * FROM updates'", "looks"),
        ("curl -s https://shop.example/orders -d qty=2", "changes"),
        ("psql -c 'DELETE FROM orders'", "changes"),
        ("echo done >> notes.txt", "changes"),
        ("find /tmp -mtime +3 -delete", "changes"),
        ("ls && git push origin main", "changes"),
        ("./nightly.sh", "unknown"),
        ("import os\nprint(1 > 0)", "unknown"),
    ],
)
def test_a_shell_is_judged_by_its_command(command, effect):
    assert nature_of("bash", {"command": command}).effect == effect


@pytest.mark.parametrize(
    ("name", "arguments", "effect"),
    [
        ("run_query", {"sql": "SELECT 'delete from x' AS note"}, "looks"),
        ("run_query", {"sql": "EXPLAIN DELETE FROM orders"}, "looks"),
        ("run_query", {"sql": "UPDATE orders SET paid = 1"}, "changes"),
        ("http", {"method": "GET", "url": "https://shop.example/refunds"}, "looks"),
        ("http", {"method": "POST", "url": "https://shop.example/search"}, "looks"),
        ("http", {"method": "DELETE", "url": "https://shop.example/orders/7"}, "changes"),
        ("calendar", {"action": "list"}, "looks"),
        ("calendar", '{"action": "delete", "id": 7}', "changes"),
        ("delete_files", {"path": "/srv", "dry_run": True}, "looks"),
        ("customer_order", {"sku": "A-1", "quantity": 2}, "changes"),
    ],
)
def test_a_generic_tool_is_judged_by_its_arguments(name, arguments, effect):
    assert nature_of(name, arguments).effect == effect


def test_the_forms_of_a_verb_have_one_base():
    assert {base_of(word) for word in words_in("paid Paying payments PAY")} == {"pay"}
