"""The part of `Client` that changes a ledger's rules or erases content, and reads those rules."""

from typing import Literal

from deedlog.answers.administration import (
    Erased,
    KeyChange,
    Keys,
    LegalHold,
    LegalHolds,
    Released,
    RetentionPeriod,
    Retired,
    ThresholdsInForce,
)
from deedlog.answers.episodes import Reread
from deedlog.format.strictjson import given
from deedlog.http.paths import segment
from deedlog.http.transport import Transport


class Administration(Transport):
    """The methods of `Client` that read and change a ledger's rules, and erase content.

    Each change is recorded. On a locked ledger it needs an admin's token.
    """

    def erase(
        self,
        *,
        episode: str | None = None,
        record: int | None = None,
        subject: str | None = None,
        matching: str | None = None,
        reason: str | None = None,
        dry_run: bool = False,
        content: bool = False,
        size: int | None = None,
        skip_held: bool = False,
        wait: float | None = None,
    ) -> Erased:
        """Erase for good the content that `episode`, `record`, `subject` or `matching` selects.

        `pending` in the answer says where it may still be.

        A dry run only tells what would go, with `content` the records too. Give its `size` to the
        erasure, to match only among the records that it saw.
        """
        target = given(episode=episode, record=record, subject=subject, matching=matching)
        how = given(reason=reason, dry_run=dry_run, content=content, skip_held=skip_held)
        return self.post("/v1/erasures", target | how | given(size=size, wait=wait))

    def retention(self) -> RetentionPeriod:
        return self.get("/v1/retention")

    def set_retention(
        self, seconds: int | None, *, reason: str | None = None, dry_run: bool = False
    ) -> RetentionPeriod:
        """Erase content `seconds` after it was recorded, including what is already older."""
        asked = {"seconds": seconds, "reason": reason, "dry_run": dry_run}
        return self.post("/v1/retention", asked)

    def holds(self, *, released: bool = False) -> LegalHolds:
        """The legal holds in force, and with `released` also those that have ended."""
        return self.get("/v1/holds", released=released)

    def add_hold(
        self,
        *,
        reason: str,
        episode: str | None = None,
        subject: str | None = None,
        since: str | None = None,
        until: str | None = None,
    ) -> LegalHold:
        """Stop any erasure of an episode, a subject or a period."""
        covered = given(episode=episode, subject=subject, since=since, until=until)
        return self.post("/v1/holds", covered | {"reason": reason})

    def release_hold(self, hold: str, *, reason: str | None = None) -> Released:
        path = f"/v1/holds/{segment(hold, 'the id of a hold')}/release"
        return self.post(path, given(reason=reason))

    def list_keys(self) -> Keys:
        """Every key that the ledger has known. The log's present one is `key()`."""
        return self.get("/v1/keys")

    def register_key(
        self,
        key: str,
        *,
        agent: str | None = None,
        service: str | None = None,
        relay: str | None = None,
    ) -> KeyChange:
        """Register a public key, in base64, for one agent, service or relay."""
        return self.post("/v1/keys", given(key=key, agent=agent, service=service, relay=relay))

    def revoke_key(self, key: str, *, allow_unsigned: bool = False) -> KeyChange:
        return self.post("/v1/keys/revocations", {"key": key, "allow_unsigned": allow_unsigned})

    def rotate_key(self, name: str) -> KeyChange:
        """Replace one of the ledger's own keys: `log`, or a service's."""
        return self.post("/v1/keys/rotations", {"name": name})

    def thresholds(self) -> ThresholdsInForce:
        return self.get("/v1/thresholds")

    def set_thresholds(self, /, **changes: float) -> ThresholdsInForce:
        """Change the named thresholds, from this point in the log on."""
        return self.post("/v1/thresholds", changes)

    def retire(
        self, *, reason: str, successor: str | None = None, data: Literal["keep", "erase"] = "keep"
    ) -> Retired:
        """Close the ledger for good. Only `deedlog retire` also writes its archive."""
        return self.post("/v1/retirement", given(reason=reason, successor=successor, data=data))

    def reread(self, episode: str | None = None) -> Reread:
        """Read an episode's recorded spans again, or all, and record what is now read better."""
        page: Reread = self.post("/v1/reread", given(episode=episode))
        whole = page.copy()
        while page["next"]:
            page = self.post("/v1/reread", {"after": page["next"]})
            whole["traces"] += page["traces"]
            whole["corrected"] |= page["corrected"]
            whole["erased"] = list(dict.fromkeys(whole["erased"] + page["erased"]))
        return whole | {"next": None}
