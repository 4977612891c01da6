from deedlog.format import b64
from deedlog.format.acts import AgentKey
from deedlog.format.statements import sign_event
from deedlog.keys import SigningKey
from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from tests.prov_models.attribution.runs import ask, episode, review, start, step
from tests.support.operator import Operator


def declared(agent, **fields):
    return {
        "episode": "staff",
        "id": f"{agent}{fields}",
        "type": "agent.declared",
        "agent": agent,
    } | fields


def hands(id, agent, to, *parents, **fields):
    return step(id, agent, *parents, type="delegation", to=[to], **fields)


def chain(found):
    return [(it["agent"], it["principal"]["name"], it["via"], it["basis"]) for it in found["chain"]]


def test_the_chain_leads_up_to_the_person_who_asked():
    choice = {"text": "refund", "rejected": ["voucher", {"option": "deny", "why": "too harsh"}]}
    found = ask(
        declared("ann", kind="person", team="finance"),
        declared("biller", owner="payments", version="1"),
        *episode("up", hands("d1", "lead", "clerk", on_behalf_of="ann")),
        hands("d2", "clerk", "biller", {"episode": "up", "id": "d1"}),
        hands("aside", "stranger", "biller"),
        step("why", "biller", "d2", type="decision", data=choice),
        review("ok1", "bob", "ok", "why", name="approval"),
        step("pay", "biller", "why", on_behalf_of="ann"),
        review("ok2", "eve", "ok", "pay"),
        review("no", "mal", "error", "pay"),
        declared("biller", owner="payments", version="2"),
        target="pay",
    )["accountability"]
    assert chain(found) == [
        ("biller", "clerk", "delegation", "recorded"),
        ("clerk", "lead", "delegation", "recorded"),
        ("lead", "ann", "on_behalf_of", "recorded"),
    ]
    assert [found["asked_by"][name] for name in ("name", "kind", "team")] == [
        "ann",
        "person",
        "finance",
    ]
    assert (found["owner"], found["version"], found["signed"]) == ("payments", "1", False)
    assert [(it["by"], it["of"]) for it in found["approvals"]] == [("eve", "pay"), ("bob", "why")]
    [alternative] = found["alternatives"]
    assert alternative["rejected"] == ["voucher", "option: deny; why: too harsh"]


def test_a_delegation_that_the_step_does_not_name_is_inferred():
    upstream = episode("up", hands("d", "lead", "worker"))
    answer = ask(*upstream, start(parent_episode="up"), step("1", "worker"), target="1")
    assert chain(answer["accountability"]) == [("worker", "lead", "delegation", "inferred")]


def test_a_stated_principal_is_never_lost_behind_a_delegation():
    events = [hands("d", "lead", "worker"), step("1", "worker", "d", on_behalf_of="ann")]
    found = ask(*events, target="1")["accountability"]
    assert [link[1] for link in chain(found)] == ["lead", "ann"]


def test_work_that_is_handed_back_and_forth_leads_to_whoever_began_it():
    events = [hands("1", "a", "b"), hands("2", "b", "a", "1"), hands("3", "a", "b", "2")]
    found = ask(*events, step("4", "b", "3"), target="4")["accountability"]
    assert [link[1] for link in chain(found)] == ["a", "b", "a"]


def test_a_stated_principal_beats_a_guessed_delegation():
    events = [hands("d", "stranger", "worker"), step("1", "worker", on_behalf_of="ann")]
    found = ask(*events, target="1")["accountability"]
    assert chain(found) == [("worker", "ann", "on_behalf_of", "recorded")]


def test_only_its_own_registered_key_counts_as_an_agents_signature(tmp_path):
    operator, own = Operator(tmp_path), SigningKey()
    origin, facts = operator.writer.charter.origin, {"source": "shop"}
    operator.put(sign_event(step("early", "a", episode="e"), own, origin))
    operator.enact(AgentKey(agent="a", key=b64.encode(own.public)))
    operator.put(
        sign_event(hands("own", "a", "b", episode="e"), own, origin),
        sign_event(
            step("told", "b", "own", episode="e", facts=facts),
            operator.folder.key("bridge"),
            origin,
        ),
        step("plain", "b", episode="e"),
    )
    found = {
        id: attribute(Episodes(operator.log), "e", target=id)["accountability"]
        for id in ("early", "own", "told", "plain")
    }
    operator.close()
    assert [(it["signed"], it["authorship"], it["relayed_for"]) for it in found.values()] == [
        (False, "unregistered", None),
        (True, "agent", None),
        (False, "relayed", "shop"),
        (False, "unsigned", None),
    ]
    assert [link["signed"] for link in found["told"]["chain"]] == [True]
