"""A situation has one reading, whichever source reports it and however the result is wrapped."""

import json

import pytest

from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_models.summaries.prices import model_of
from tests.services.formats.paths import CANNOT_MARK, MODEL, REPLY_PATHS, RESULT_PATHS, text
from tests.services.formats.test_export_variants import Imported

SOUND, FAILED = "sound", "failed"
RETURNED = [
    ("Error: no van", FAILED),
    ("Błąd: brak auta", FAILED),
    ("KeyError: 'van'", "KeyError"),
    ({"error": "no van"}, FAILED),
    ({"success": False, "message": "no van"}, FAILED),
    ({"status": "failed", "reason": "no van"}, FAILED),
    ("{'success': False, 'message': 'no van'}", FAILED),
    ("CompletedProcess(args=['book'], returncode=3)", "exit code"),
    ({"exit_code": 2, "stdout": ""}, "exit code"),
    ("no van\nExit code: 2", "exit code"),
    ({"status_code": 503, "body": "busy"}, FAILED),
    ("HTTP Error 403: Forbidden", FAILED),
    ("Command timed out after 30 s", "timeout"),
    ({"stdout": "", "timed_out": True}, "timeout"),
    ("Tool execution was not approved.", DECLINED),
    ({"error": "This tool call is rejected."}, DECLINED),
    ("Tool call was cancelled.", STOPPED),
    ({"error": "Cancelled by user"}, STOPPED),
    ("Error rate is 0.2%", SOUND),
    ("Order 17 was cancelled by the user", SOUND),
    ({"error": None, "rows": [{"success": False}]}, SOUND),
    ({"exit_code": 0, "stdout": "Error: an old line"}, SOUND),
    ({"status_code": 200, "body": "Error: an old line"}, SOUND),
    ({"title": "Bug 7", "content": "Error: an old line"}, SOUND),
    ("{'error': None, 'van': 7}", SOUND),
]
MARKED = [
    ("no van", FAILED),
    ("TimeoutError: no answer", "TimeoutError"),
    ("Exit code 2", "exit code"),
    ("Command timed out after 30 s", "timeout"),
    ("User declined", DECLINED),
    ("Tool execution was not approved.", DECLINED),
    ("CancelledError", STOPPED),
]


def as_parts(result):
    return [{"type": "text", "text": text(result)}]


WRAPPINGS = {
    "bare": lambda result: result,
    "MCP list": as_parts,
    "MCP result": lambda result: {"content": as_parts(result), "isError": False},
}


def episode_in(tmp_path, document):
    (tmp_path / "run.json").write_text(json.dumps(document))
    return Imported(tmp_path / "run.json").episode


@pytest.mark.parametrize("path", RESULT_PATHS)
def test_a_call_ends_alike_on_every_path(tmp_path, path):
    cells = {
        f"{name} {at}": (wrap(result), False, ending)
        for name, wrap in WRAPPINGS.items()
        for at, (result, ending) in enumerate(RETURNED)
    }
    for at, (message, ending) in enumerate(() if path in CANNOT_MARK else MARKED):
        cells[f"marked {at}"] = (message, True, ending)
        flagged = {"content": as_parts(message), "isError": True}
        cells[f"MCP error {at}"] = (flagged, False, ending)
    calls = [(id, result, is_marked) for id, (result, is_marked, _) in cells.items()]
    endings = {
        step.data["input"]["n"]: step.event.error_type or (FAILED if step.failed else SOUND)
        for step in episode_in(tmp_path, RESULT_PATHS[path](calls)).of_type("tool")
    }
    assert endings == {id: ending for id, (*_, ending) in cells.items()}


@pytest.mark.parametrize("path", REPLY_PATHS)
def test_a_reply_has_its_model_and_its_tokens_on_every_path(tmp_path, path):
    episode = episode_in(tmp_path, REPLY_PATHS[path])
    [reply] = [step for step in episode.steps if step.data.get("cached_tokens")]
    counted = (episode.usage["input_tokens"], episode.usage["output_tokens"])
    assert (model_of(reply), counted, reply.data["cached_tokens"]) == (MODEL, (1000, 150), 800)
