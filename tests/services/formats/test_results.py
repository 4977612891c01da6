"""What a tool's result says of how the call ended."""

import pytest

from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_services.formats.halts import WAITING, halt_in
from deedlog_services.formats.payloads import command_failure_in, exit_code_in, failure_in


@pytest.mark.parametrize(
    ("result", "halt"),
    [
        ("Tool execution was not approved.", DECLINED),
        ("The tool call was denied.", DECLINED),
        ("Error: Tool call invocation was rejected by user.", DECLINED),
        ("User rejected the tool call for `pay` with reason: too much", DECLINED),
        ("Function call was rejected by the user", DECLINED),
        ({"error": "This tool call is rejected."}, DECLINED),
        ("{'error': 'This tool call is rejected.'}", DECLINED),
        ([{"text": "Tool cancelled by hook"}], DECLINED),
        ("The user doesn't want to proceed with this tool use. The tool", DECLINED),
        ("exec command rejected by user", DECLINED),
        ({"error": "[Operation Cancelled] Reason: User denied execution."}, DECLINED),
        ({"error": "This tool call requires confirmation, please approve or reject."}, WAITING),
        ("[Request interrupted by user for tool use]", STOPPED),
        ("Wall time: 2.1 seconds\naborted by user", STOPPED),
        ("The tool call was interrupted before a result was produced.", STOPPED),
        ("Error: Tool call was cancelled.", STOPPED),
        ("Tool execution cancelled: it timed out after 30 s", None),
        ("Tool execution was interrupted by an error.", None),
        ("Tool call was rejected: invalid arguments", None),
        ("User rejected the tool call: the amount is invalid", DECLINED),
        ("The user chose not to run this tool", DECLINED),
        ("Tool stopped working after the update", None),
        ("Order 17 was cancelled by the user", None),
        ("Cancelled by user", None),
        ("Request rejected by reviewer", None),
        ("The log says: Tool execution was not approved.", None),
        ({"error": "Payment declined by the bank"}, None),
        ({"error": "Permission denied"}, None),
        ({"error": "Request rejected by user service"}, None),
        ({"status": "cancelled"}, None),
    ],
)
def test_only_words_about_the_call_itself_are_a_refusal_a_stop_or_a_wait(result, halt):
    assert halt_in(result) == halt


@pytest.mark.parametrize(
    ("error", "halt"),
    [
        ("asyncio.exceptions.CancelledError", STOPPED),
        ("This operation was aborted", STOPPED),
        ("Cancelled by user", STOPPED),
        ("User declined", DECLINED),
        ("AbortError: The operation was aborted due to timeout", None),
        ("FlightCancelledError: no such departure", None),
        ("Connection aborted.", None),
        ("card declined", None),
    ],
)
def test_an_error_may_be_a_stop(error, halt):
    assert halt_in(error, is_error=True) == halt


@pytest.mark.parametrize(
    ("result", "code"),
    [
        ({"exit_code": 1, "stdout": "1 failed"}, 1),
        ('{"output": "no", "metadata": {"exit_code": 2}}', 2),
        ({"content": [{"type": "text", "text": '{"returncode": 3, "stderr": ""}'}]}, 3),
        ("Exit code: 127\nWall time: 0 seconds\nOutput:\nnot found", 127),
        ("Chunk ID: a1\nWall time: 0.1 seconds\nProcess exited with code 1\nOutput:\n", 1),
        ("Chunk ID: a1\nProcess running with session ID 4\nOutput:\nExit code: 1", None),
        ("Exit code: 0\nOutput:\nError: an old line of the log\nExit code: 1", 0),
        ("1 failed\n\nExit code: 1", 1),
        ("Output: no\nExit Code: 2\nProcess Group PGID: 77", 2),
        ("<returncode>1</returncode>\n<output>no</output>", 1),
        ("CompletedProcess(args=['sh', '-c', 'exit 3'], returncode=3, stdout='', stderr='')", 3),
        ("CompletedProcess(args=['false'], returncode=1)", 1),
        ("CompletedProcess(args='cat log', returncode=0, stdout=b'a), returncode=1')", 0),
        ([{"text": "{'stdout': \"it's locked\", 'exit_code': 2}"}], 2),
        ("Command '['false']' returned non-zero exit status 1.", 1),
        ("Reply(returncode=200, message='paid')", None),
        ({"returnCode": 200, "message": "paid"}, None),
        ("The manual says that\nexit code 1 means no match\nand so on.", None),
    ],
)
def test_an_exit_code_is_read_from_a_field_or_a_first_or_last_line(result, code):
    assert (exit_code_in(result), bool(failure_in(result))) == (code, bool(code))


def test_a_result_that_opens_with_the_word_for_an_error_has_failed():
    failed = [
        "错误：超时",
        "查询失败，请重试",
        "エラー: 不明",
        "오류: 없는 주문",
        "Fehler: kein Konto",
    ]
    failed += ["Erreur : délai dépassé", "Ошибка: нет связи", "Error al pagar", "[ERROR] no van"]
    sound = ["查询成功", "错误率为 2%", "Fehlerquote: 2 %", "Errors: 0", "Failed: 0", "Felix: hi"]
    assert [text for text in failed + sound if failure_in(text)] == failed


def test_a_printed_python_value_is_read_as_its_json_would_be():
    failed = [
        "{'success': False, 'at': datetime.date(2026, 1, 2), 'tried': {'a': [1, 2]}}",
        "{'error': 'no van'}",
        "{'status_code': 503, 'body': ''}",
        "CallToolResult(content=[TextContent(text='no van')], isError=True)",
        "QuotaError(limit=5, error=None)",
    ]
    sound = [
        "{'error': None, 'rows': [{'success': False}]}",
        "{'error': [], 'note': \"'ok': False\"}",
        "{'error': 'no van'} is what it returns on a Sunday",
        "{'error', 'warning'}",
        "{'error': '" + "\\'" * 100_000,
    ]
    assert [text for text in failed + sound if failure_in(text)] == failed


def test_a_declined_payment_has_failed_but_a_lookup_of_one_has_not():
    declined = {"status": "declined", "reason": "card expired"}
    assert (failure_in(declined, "charge_card"), halt_in(declined)) == ("guessed", None)
    assert failure_in(declined, "get_payment") is None


@pytest.mark.parametrize(
    ("result", "kind"),
    [
        ("Output: (empty)\nSignal: 9\nProcess Group PGID: 5", "signal"),
        ("Command: make\nExit Code: (none)\nSignal: SIGKILL\nBackground PIDs: (none)", "signal"),
        ({"stdout": "", "exitCode": None, "signal": "SIGTERM"}, "signal"),
        ("Command was automatically cancelled because it exceeded the timeout of 5.0", "timeout"),
        ("Command timed out after 2m 0s", "timeout"),
        ("working\n[The command timed out after 30 seconds. You may wait]", "timeout"),
        ([{"stdout": "", "outcome": {"type": "timeout"}}], "timeout"),
        ({"stdout": "", "timed_out": True}, "timeout"),
        ("Command '['sleep', '9']' timed out after 0.5 seconds", "timeout"),
        ("Command 'make' died with <Signals.SIGKILL: 9>.", "signal"),
        ("{'stdout': '', 'timed_out': True}", "timeout"),
        ("Output: no\nExit Code: 2", "exit code"),
        ("Command: ls\nExit Code: 0\nSignal: (none)", None),
        ("Network: home\nSignal: 4", None),
        ("09:00 started\nCommand timed out after 5 s", None),
        ({"stdout": "done", "timeout": 30, "signal": None}, None),
    ],
)
def test_a_command_that_was_killed_or_ran_out_of_time_has_failed(result, kind):
    assert command_failure_in(result) == kind
    assert failure_in(result) == (kind and "guessed")


@pytest.mark.parametrize(
    ("tool", "result", "has_failed"),
    [
        ("update_order", {"statusCode": 502, "body": "Bad Gateway"}, True),
        ("update_status", {"status_code": "409", "order": 7, "error": None}, True),
        ("get_shipping", {"status": 404, "title": "Not Found", "type": "about:blank"}, True),
        ("get_order", [{"text": '{"code": 429, "message": "Slow down"}'}], True),
        ("get_order", {"result": {"http_status": 500}}, True),
        ("fetch", "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 5", True),
        ("fetch", "HTTP Error 403: Forbidden", True),
        ("fetch", "404 Client Error: Not Found for url", True),
        ("checkout", "Request failed with status code 500", True),
        ("update_order", {"statusCode": 200, "body": "ok"}, False),
        ("check_site", {"status_code": 503, "url": "/"}, False),
        ("get_log_line", {"status_code": 500, "path": "/pay", "time": "09:00"}, False),
        ("get_area", {"code": 415}, False),
        ("search", "HTTP 404 means that a page is missing", False),
        ("count", "404 not found in the index, 12 found", False),
    ],
)
def test_an_http_error_is_a_failure_unless_it_is_what_was_asked_for(tool, result, has_failed):
    assert failure_in(result, tool) == ("guessed" if has_failed else None)
