import pytest

from deedlog.errors import InvalidInput
from deedlog.keys import SigningKey
from deedlog.policy import Policy
from deedlog.tlog.cosignatures import witness_key
from deedlog.tlog.notes import VerifierKey

LOG = VerifierKey("log.example", SigningKey(b"l" * 32).public)
W = {name: witness_key(f"{name}.example", SigningKey(name.encode() * 32)) for name in "abcde"}
WITNESSES = "".join(f"witness {name} {key}\n" for name, key in W.items())
TEXT = f"""# Two of ours, and one of theirs. Café.
log {LOG} https://log.example

{WITNESSES}
\tgroup ours 2 a b c
group theirs any d e
group both all ours theirs
quorum both
"""


@pytest.mark.parametrize(
    ("names", "met"), [("abd", True), ("bce", True), ("abc", False), ("ade", False), ("", False)]
)
def test_a_quorum_of_groups(names, met):
    assert Policy.parse(TEXT).is_met([W[name] for name in names]) is met


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.rstrip().encode(),
    ],
)
def test_it_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "policy").write_bytes(saved)
    assert Policy.load(tmp_path / "policy") == Policy.parse(TEXT)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("", "one quorum line, not 0"),
        ("quorum a\nquorum none", "not 2"),
        ("quorum z", "line 6: no earlier line defines"),
        ("group g 2 a a\nquorum g", "twice"),
        ("group g any a\ngroup h any a\nquorum g", "twice"),
        ("group g 0 a\nquorum g", "threshold"),
        ("group g 2 a\nquorum g", "threshold"),
        ("group g any none\nquorum g", "no earlier line"),
        ("group none any a\nquorum none", "taken"),
        (f"witness z {VerifierKey('alias', W['a'].public, 4)}\nquorum z", "twice"),
        (f"witness z {LOG}\nquorum z", "type 1"),
        (f"log {W['a']}\nquorum none", "type 4"),
        ("quorum none\0", "control"),
        ("trust everyone", "a line is"),
    ],
)
def test_a_policy_that_could_mislead_is_refused(lines, reason):
    with pytest.raises(InvalidInput, match=reason):
        Policy.parse(WITNESSES + lines)
