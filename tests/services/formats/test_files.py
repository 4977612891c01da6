"""A file as people save it reads the same as a clean one, or the message names the cause."""

import gzip
import json
import tracemalloc

import pytest

from deedlog.errors import InvalidInput
from deedlog_services.formats.files.found import EventEntry, SpanEntry, Unreadable
from deedlog_services.formats.files.reading import read
from deedlog_services.formats.roster import RosterEntry, read_roster
from deedlog_services.formats.spans import otlp
from deedlog_services.importer import read_log
from tests.support.logs import read_events
from tests.support.traces import protobuf, refund, request

EVENTS = [
    {"episode": "e", "id": f"e{n}", "type": "message", "agent": "Zoë", "data": {"text": "a\u2028b"}}
    for n in range(3)
]
CHAT = [{"role": "user", "content": "Héllo"}, {"role": "assistant", "content": "Hi"}]


def lines(values):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in values)


LAYOUTS = {
    "lines": lines,
    "array": json.dumps,
    "pretty": lambda values: json.dumps(values, indent=2),
    "one a line": lambda values: "[\n" + ",\n".join(map(json.dumps, values)) + "\n]",
    "pretty objects": lambda values: "\n".join(json.dumps(each, indent=1) for each in values),
}
SAVES = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: ("\n \n" + text.replace("\n", "\n\n")).encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


def found_in(tmp_path, body, name="f.json"):
    path = tmp_path / name
    path.write_bytes(body if isinstance(body, bytes) else body.encode())
    return list(read([path], {}))


def events_in(*given):
    return [e for each in found_in(*given) for e in getattr(each, "events", None) or [each.event]]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("save", SAVES)
def test_layout_and_encoding_change_nothing(tmp_path, layout, save):
    assert events_in(tmp_path, SAVES[save](LAYOUTS[layout](EVENTS))) == EVENTS
    clean = events_in(tmp_path, json.dumps(CHAT))
    assert events_in(tmp_path, SAVES[save](LAYOUTS[layout](CHAT)), "f.json.gz") == clean


@pytest.mark.parametrize("bad", [b'{"episode": "e", ', b"[INFO] starting", b'{"a": "\xe9"}', b"7"])
@pytest.mark.parametrize("at", [0, 1, 3])
def test_a_bad_line_is_reported_with_its_number_and_the_rest_is_read(tmp_path, bad, at):
    rows = lines(EVENTS).encode().splitlines()
    found = found_in(tmp_path, b"\n".join([*rows[:at], bad, *rows[at:]]))
    assert [each.event for each in found if isinstance(each, EventEntry)] == EVENTS
    assert [it.where for it in found if isinstance(it, Unreadable)] == [
        f"{tmp_path}/f.json:{at + 1}"
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "is empty"),
        (gzip.compress(lines(EVENTS).encode())[:-12], "cut off"),
        (lines(EVENTS).encode("utf-16")[:-1], "cut off"),
        (json.dumps(EVENTS, indent=1)[:-1], "cut off"),
        (protobuf(refund().spans)[:-9], "cut off"),
        ("[" * 5000 + "]" * 5000, "nesting"),
        ('{"weather": "fine"}', "not an event, a chat transcript or an OpenTelemetry trace"),
    ],
    ids=range(7),
)
def test_a_damaged_file_names_the_cause(tmp_path, body, cause):
    assert cause in found_in(tmp_path, body)[-1].reason


def test_a_fault_in_a_long_document_is_reported_at_its_own_line(tmp_path):
    [problem] = found_in(tmp_path, '{\n "messages": [\n  {"role": user}\n ]\n}')
    assert str(problem).endswith("f.json:3: not valid JSON: Expecting value at character 12")


def test_a_conversation_cut_off_is_not_taken_for_a_whole_one(tmp_path):
    found = found_in(tmp_path, json.dumps(CHAT, indent=1)[:-20])
    assert isinstance(found[0], Unreadable)
    assert found[-1].events[0]["dropped"] >= 1


def test_a_folder_passes_over_other_files_but_not_broken_data(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "events").write_text(lines(EVENTS))
    (tmp_path / "LICENSE").write_text("MIT\n[1] Do as you like.\n")
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')
    (tmp_path / "torn.json").write_text('{"messages": [{"role": "us')
    (tmp_path / ".hidden.json").write_text("{")
    notes = []
    problem, *entries = read([tmp_path], {}, notes.append)
    assert [note.partition(":")[0] for note in notes] == [
        f"{tmp_path}/LICENSE",
        f"{tmp_path}/settings.json",
    ]
    assert (problem.where, len(entries)) == (f"{tmp_path}/torn.json:1", 3)


def test_otlp_as_a_body_and_as_the_collector_writes_it(tmp_path):
    spans = refund().spans
    bodies = [protobuf([span]) for span in spans]
    for body in (
        protobuf(spans),
        gzip.compress(protobuf(spans)),
        b"".join(len(body).to_bytes(4) + body for body in bodies),
        "\n" + json.dumps(request(spans), indent=1),
        lines(request([span]) for span in spans),
    ):
        found = found_in(tmp_path, body)
        assert all(isinstance(each, SpanEntry) for each in found)
        assert [otlp.span_event(it.span) for it in found] == list(map(otlp.span_event, spans))


def test_json_lines_are_read_in_flat_memory(tmp_path):
    path = tmp_path / "large.jsonl"
    path.write_text("oops\n" + lines([EVENTS[0] | {"data": {"text": "x" * 10_000}}] * 1000))
    tracemalloc.start()
    try:
        assert sum(1 for _ in read([path], {})) == 1001
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 10
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.json", '\ufeff{"Zoë": {"role": "clerk", "team": "post"}}'),
        ("r.toml", '["Zoë"]\nrole = "clerk"\nteam = "post"'),
        ("r.csv", "Agent; Team; Role\r\n\r\nZoë; post; clerk\r\n;;"),
    ],
)
def test_a_roster_in_each_form(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_roster(tmp_path / name) == {"Zoë": RosterEntry(role="clerk", team="post")}


@pytest.mark.parametrize("text", ['{"a": {"rolle": "x"}}', "[]", "a,b", "agent,role\na,x\na,y"])
def test_a_bad_roster_is_refused(tmp_path, text):
    (tmp_path / "r").write_text(text)
    with pytest.raises(InvalidInput, match="the roster"):
        read_roster(tmp_path / "r")


def test_a_roster_fills_in_only_what_an_agent_has_not_stated(tmp_path):
    (path := tmp_path / "f").write_text(lines([EVENTS[0], EVENTS[1] | {"role": "lead"}, EVENTS[2]]))
    events = read_events(path, roster={"Zoë": RosterEntry(role="clerk", team="post")})
    assert [(it.get("role"), it["team"]) for it in events] == [
        ("clerk", "post"),
        ("lead", "post"),
        (None, "post"),
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"agent": "B"}, "conflict"),
        ({"id": "x", "type": "span"}, "reserved"),
        ({"type": "tol"}, "'tool'"),
    ],
)
def test_a_log_in_memory_refuses_what_a_ledger_would(tmp_path, change, cause):
    (path := tmp_path / "f").write_text(lines([EVENTS[0], EVENTS[0], EVENTS[0] | change]))
    with pytest.raises(InvalidInput, match=f"f:3: .*{cause}"):
        read_log(path)


@pytest.mark.parametrize(
    "text",
    [
        "Our agents, March\n\nagent,role,team\nZoë,clerk,post\n",
        "Our agents;;;\n;agent;role;;team\n;Zoë;clerk;;post\n;;;;\n",
        "\tagent\trole\tteam\n\tZoë\tclerk\tpost\n\tagent\trole\tteam\n",
    ],
)
def test_a_roster_with_a_title_or_an_empty_column_reads_like_a_clean_one(tmp_path, text):
    (tmp_path / "r.csv").write_text(text)
    assert read_roster(tmp_path / "r.csv") == {"Zoë": RosterEntry(role="clerk", team="post")}


@pytest.mark.parametrize(
    ("body", "name"),
    [
        (b"PAR1\x15\x04", "Parquet"),
        (b"PK\x03\x04\x14", "inspect log convert"),
        ("id,traceId,type\n1,2,TOOL\n", "table of spans"),
        ('{"resourceMetrics": []}', "metrics, which are not kept"),
        (
            '{"id": "t", "timestamp": "2026-01-01", "observations": ["o1"]}',
            "lacks its observations",
        ),
    ],
)
def test_a_format_that_is_not_read_is_refused_by_name(tmp_path, body, name):
    [problem] = found_in(tmp_path, body)
    assert name in problem.reason
