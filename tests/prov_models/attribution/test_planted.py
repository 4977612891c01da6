"""Generated episodes of several teams, each with one planted fault among decoys."""

import random

from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from tests.prov_models.attribution.runs import end, log_of, review, step

CASES = 1000


class Planter:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.events = []
        self.episode = None

    def add(self, *parents, **fields):
        team, role = self.chance.randrange(3), self.chance.randrange(3)
        who = {"agent": f"agent{team}{role}", "role": f"role{role}", "team": f"team{team}"}
        id = f"s{self.chance.getrandbits(40):x}"
        call = {"name": self.chance.choice(["fetch", "book"]), "data": {"input": id}}
        event = step(id, None, *parents, episode=self.episode) | who | call | fields
        self.events.append(event)
        return event

    def decoy(self, last, tainted):
        """Go on from `last` with something that is not the fault."""
        match self.chance.choice(["fine", "recovered", "retried", "dead end", "fork", "choked"]):
            case "recovered":
                error = self.add(last, status="error")["id"]
                return self.add(error, recovers=[error])["id"]
            case "retried":
                error = self.add(last, status="error")
                same = {name: error[name] for name in ("agent", "role", "team", "name", "data")}
                return self.add(error["id"], **same)["id"]
            case "dead end":
                self.add(last, status="error")
                return last
            case "fork":
                return self.add(self.add(last)["id"], self.add()["id"])["id"]
            case "choked" if tainted:
                return self.add(last, status="error")["id"]
        return self.add(last)["id"]

    def fault(self, last):
        match self.chance.choice(["error", "review"]):
            case "error":
                return self.add(last, status="error", generated=["bad output"])
        planted = self.add(last)
        self.events.append(review("qa", "qa", "error", planted["id"], episode=self.episode))
        return planted

    def plant(self):
        """One to three episodes that feed one another, the last being "e"."""
        names = ["first", "second", "e"][self.chance.randrange(3) :]
        guilty, planted, handed = self.chance.choice(names), None, []
        for self.episode in names:
            last = self.add(used=handed)["id"]
            last = self.decoy(last, planted)
            if self.episode == guilty:
                planted = self.fault(last)
                last = self.add(planted["id"], used=planted.get("generated"))["id"]
            last = self.decoy(self.decoy(last, planted), planted)
            handed = [{"id": self.episode, "sha256": "ab" * 32}]
            last = self.add(last, generated=handed)["id"]
            outcome = "error" if self.episode == "e" else self.chance.choice(["ok", "error"])
            self.events.append(end(outcome, last, episode=self.episode))
        return planted

    def add_unrelated(self):
        steps = [each for each in self.events if each["episode"] == "e" and "agent" in each]
        self.add(self.add(status="error")["id"])
        self.add(self.chance.choice(steps)["id"], status=self.chance.choice(["ok", "error"]))

    def answer(self):
        self.chance.shuffle(self.events)
        fault = attribute(Episodes(log_of(*self.events)), "e")["fault"]
        return [fault[name] for name in ("episode", "event", "agent", "role", "team", "basis")]


def test_the_planted_fault_is_found_and_stays_found_among_unrelated_steps():
    missed = []
    for seed in range(CASES):
        planter = Planter(seed)
        planted = planter.plant()
        wanted = [
            *(planted[name] for name in ("episode", "id", "agent", "role", "team")),
            "recorded",
        ]
        before = planter.answer()
        planter.add_unrelated()
        if not wanted == before == planter.answer():
            missed.append(seed)
    assert missed == []
