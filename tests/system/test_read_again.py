"""What release 1 recorded is corrected, and neither refused nor doubled, when it is read again."""

import json
import shutil

from deedlog_models.episodes.assembly import Episodes
from deedlog_services.importer import read_log
from tests.services.formats.shapes import chat
from tests.services.formats.spans.test_conventions import MAPPING, acme
from tests.support.harness import ROOT, Running
from tests.support.traces import request

CAPTURES = ROOT / "tests" / "fixtures" / "frameworks"
TRACES = [
    CAPTURES / f"{name}.otlp.pb.gz"
    for name in (
        "crewai-lead",
        "vercel-retry",
        "langfuse-lead",
        "llamaindex-handoff",
        "smolagents-giveup",
    )
]
CHATS = ("openai", "anthropic", "bedrock", "vercel", "langchain", "responses")


def shape(log, name):
    """An episode's steps, and what each one follows."""
    steps = Episodes(log).get(name).steps
    told = {
        each.id: (each.event.type, each.event.agent, each.event.name, each.failed) for each in steps
    }
    return [
        (told[each.id], each.data, sorted(str(told.get(link.to.id)) for link in each.links))
        for each in steps
    ]


def test_files_and_spans_of_release_1_are_corrected_once(tmp_path):
    """The fixture holds chats, the ledger into which release 1 imported them and the traces, and
    a bundle of its last episode."""
    shutil.unpack_archive(CAPTURES.with_name("release-1-imported.tar.xz"), tmp_path)
    files = [tmp_path / f"{name}.json" for name in CHATS]
    told = json.loads((tmp_path / "told.json").read_text())
    before, key = told["episodes"], told["key"]
    fresh = read_log(*files, *TRACES)
    names = list(Episodes(fresh).names())
    assert set(before) < set(names)  # it made nothing of Langfuse's spans

    with Running(tmp_path / "data", "ledger,gateway,bridge") as ledger:
        log, size = ledger.client.log, ledger.client.settle()["size"]
        stale = [name for name in before if shape(log, name) != shape(fresh, name)]
        assert len(stale) == len(before) - 1  # it read OpenAI's messages as they are read today
        assert ledger.json("import", *TRACES)["recorded"] == 0 and log.size() == size
        assert ledger.json("import", *files)["rejected"] == 0
        assert list(ledger.json("reread", before[-1])["corrected"]) == before[-1:]
        # The bridge has read Langfuse's spans by itself, as it made its files anew.
        assert len(ledger.json("reread")["corrected"]) == len(TRACES) - 2
        assert sorted(Episodes(log).names()) == sorted(names)
        for name in names:
            assert [it[:2] for it in shape(log, name)] == [it[:2] for it in shape(fresh, name)], (
                name
            )
            assert shape(log, name)[-1] == shape(fresh, name)[-1], name
        size = log.size()
        assert (ledger.json("import", *files)["recorded"], ledger.json("reread")["corrected"]) == (
            0,
            {},
        )
        assert log.size() == size
        ledger.cli("audit", "--key", key, "--bundle", tmp_path / "bundle.json")
        assert "importing it again" in ledger.cli("reread", before[0], status=1).stderr


def test_a_mapping_may_follow_the_spans_and_nothing_erased_comes_back(tmp_path):
    (spans := tmp_path / "t.json").write_text(json.dumps(request(acme().spans)))
    (rules := tmp_path / "acme.toml").write_text(MAPPING)
    odd = chat({"role": "assistant", "content": [{"type": "dream", "of": "vans"}]})
    (talk := tmp_path / "chat.json").write_text(json.dumps(odd))
    with Running(tmp_path / "data", "ledger,gateway,bridge") as ledger:
        said = ledger.cli("import", spans, talk).stderr
        assert "made no episode" in said and "1 part not understood" in said
        traced, told = ledger.json("import", spans, talk, "--mapping", rules)["episodes"]
        assert ledger.client.episode(traced)["agents"] == ["clerk"]
        assert ledger.client.reread()["corrected"] == {}
        assert ledger.client.episode(told)["unread"] == [
            {"where": "message 1", "what": "the part 'dream'"}
        ]
        assert "the part 'dream' (message 1)" in ledger.cli("show", told).stdout
        for text in ("vans", "declined"):
            ledger.client.erase(matching=text, reason="asked")
        size = ledger.client.settle()["size"]
        assert ledger.json("import", talk)["recorded"] == 0
        assert (ledger.client.reread()["erased"], ledger.client.log.size()) == ([traced], size)
