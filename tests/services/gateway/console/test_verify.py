"""The browser's verifier, on the same cases as the Python one."""

import json
import os
import re
import shutil

import pytest
from playwright.sync_api import expect

from deedlog.errors import InvalidInput
from deedlog.format import strictjson
from deedlog.format.charter import Charter
from deedlog_ledger.writing.writer import Writer
from tests.support import scenario
from tests.support.bundle_cases import bundle_cases
from tests.support.firefox import Firefox
from tests.support.forgery import forgeries
from tests.support.harness import eventually

# The reason for each refusal, or null. Any other error is a crash, and fails the test.
_VERIFY_EACH = """async (cases) => {
    const { verifyBundle } = await import("/static/bundle.js");
    const { Refusal } = await import("/static/json.js");
    const reason = (error) => { if (error instanceof Refusal) return error.message; throw error; };
    const verify = ([bundle, key]) => verifyBundle(bundle, key).then(() => null, reason);
    return Promise.all(JSON.parse(cases).map(verify));
}"""


@pytest.fixture
def verifier(demo, page):
    page.goto(f"{demo.url}/verify")
    return page


def refusals(page, cases):
    return page.evaluate(_VERIFY_EACH, json.dumps(cases))


def choose(page, content):
    file = {"name": "bundle.json", "mimeType": "application/json", "buffer": content}
    page.locator("#bundle").set_input_files(file)


def test_it_agrees_with_the_python_verifier_on_every_case(verifier, tmp_path):
    cases = list(bundle_cases(tmp_path))
    reasons = refusals(verifier, [(case.bundle, case.key) for case in cases])
    results = zip(cases, reasons, strict=True)
    assert [(case.name, why) for case, why in results if case.verifies != (why is None)] == []
    assert {case.verifies for case in cases} == {True, False}


def test_each_forgery_is_refused_for_its_own_fault(verifier, tmp_path):
    ledger = scenario.build(tmp_path)
    names, forged, faults = zip(*forgeries(ledger), strict=True)
    reasons = refusals(verifier, [(json.dumps(each.bundle()), ledger.key) for each in forged])
    results = zip(names, faults, reasons, strict=True)
    assert [(name, why) for name, fault, why in results if fault not in why.lower()] == []


def test_a_restored_ledgers_new_origin_is_not_trusted_on_the_old_key(verifier, tmp_path):
    ledger = scenario.build(tmp_path)
    Writer(ledger.folder, "main", new_origin=True).close()
    bundle, new_key = json.dumps(ledger.bundle()), str(Charter.read(ledger.log).log_key)
    under_new, under_old = refusals(verifier, [(bundle, new_key), (bundle, ledger.key)])
    assert under_new is None and "is of the log" in under_old


def test_json_is_read_and_compared_as_python_does_it(verifier):
    texts = [
        *("1", "1.0", "1e0", "-0", "0", "true", '"1"', "null", "[]", "{}", "[1]", "0.1", "1e400"),
        *("9007199254740992", "9007199254740993", "9007199254740992.0", "NaN", '"NaN"', "9" * 5000),
        *('{"__proto__":1}', '{"a":1,"b":2}', ' {"b":2,\n"a":1.0}', r'"\\"', r'"\ud800\""'),
        *("", "01", "[1,]", '{"a":1,}', '{"a":1,"a":1}', '"open', '"\\', '"\n"', "1 1", "[" * 9999),
    ]

    def fingerprint(text):
        try:
            return strictjson.fingerprint(strictjson.loads(text))
        except InvalidInput:
            return None

    prints = [fingerprint(text) for text in texts]
    first_equal = verifier.evaluate(
        """async (texts) => {
            const { parse, same } = await import("/static/json.js");
            const values = texts.map((text) => { try { return [parse(text)]; } catch {} });
            return values.map((it) => it ? values.findIndex((other) => same(it, other)) : null);
        }""",
        texts,
    )
    assert first_equal == [each and prints.index(each) for each in prints]


def test_a_bundle_is_checked_with_nothing_sent(demo, verifier):
    page, name = verifier, demo.episodes[0]
    bundle = demo.client.request("GET", f"/v1/episodes/{name}/bundle").text
    page.context.set_offline(True)
    page.get_by_label("verifier key").fill(f" {demo.client.key()}\n")
    page.evaluate(
        """(text) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([text], "bundle.json"));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        bundle,
    )
    result = page.locator("#result")
    expect(result).to_contain_text(f"✓ VerifiedThese records of the episode “{name}”")
    expect(page.locator("#verified tbody tr")).to_have_count(len(json.loads(bundle)["records"]))

    choose(page, bundle.replace('"agent":"fleet-loader"', '"agent":"someone"').encode())
    expect(result).to_contain_text("✕ Not verified")
    expect(result).to_contain_text("is not what was recorded")
    expect(page.locator("#verified")).to_be_hidden()
    for encoding in ("utf-16", "utf-8-sig"):
        choose(page, bundle.replace("{", '{"note":"<b>x</b>",', 1).encode(encoding))
        expect(result).to_contain_text("Not checked, since nobody signed them: note.")
        expect(result).to_have_class(re.compile("partly"))

    page.get_by_label("verifier key").fill("not a key")
    expect(result).to_be_hidden()
    page.get_by_role("button", name="Verify").click()
    expect(result).to_contain_text("name+id+base64")


def test_of_an_auditors_packet_only_the_records_are_said_to_be_verified(demo, verifier):
    verifier.get_by_label("verifier key").fill(demo.client.key())
    choose(verifier, strictjson.dumps(demo.client.packet(demo.episodes[2], view="auditor")))
    expect(verifier.locator("#result h2")).to_have_text("Records verified, but not the whole file")
    expect(verifier.locator("#result")).to_contain_text("Not checked here: whether the packet")


def test_firefox_agrees_on_every_case_and_shows_its_verdict(demo, tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        assert not os.environ.get("CI"), "Firefox is not on PATH"
        pytest.skip("Firefox is not on PATH")
    cases = list(bundle_cases(tmp_path))
    saved = tmp_path / "bundle.json"
    saved.write_text(demo.client.request("GET", f"/v1/episodes/{demo.episodes[0]}/bundle").text)
    with Firefox(program, tmp_path / "profile") as firefox:
        firefox.ask("Navigate", url=f"{demo.url}/verify")
        reasons = firefox.run(_VERIFY_EACH, json.dumps([(it.bundle, it.key) for it in cases]))
        assert [why is None for why in reasons] == [case.verifies for case in cases]
        firefox.type("#key", demo.client.key())
        firefox.type("#bundle", str(saved))
        heading = '() => document.querySelector("#result.ok h2")?.textContent'
        assert eventually(lambda: firefox.run(heading)) == "✓ Verified"
