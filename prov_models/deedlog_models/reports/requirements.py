"""Sets a report's figures beside the clauses that they bear on, and says what is missing."""

from collections import Counter
from collections.abc import Mapping
from typing import cast

from deedlog.answers.reports import PeriodFigures, Requirement
from deedlog.io.text import counted

CAVEAT = (
    "This report maps evidence to requirements and shows what is missing. It does not declare "
    "compliance: whether a requirement applies, and whether it is met, is for people to judge. "
    "The NIST AI RMF and ISO/IEC 42001 references are Deedlog's own reading."
)
_SIX_MONTHS = 184 * 86400  # the longest that six calendar months can be


def requirements(figures: PeriodFigures) -> list[Requirement]:
    """For each topic, give its clauses, the evidence in these figures, and what is missing."""
    volume, gates, oversight = figures["volume"], figures["gates"], figures["oversight"]
    incidents, appeals = figures["incidents"], figures["appeals"]
    retention, erased = figures["keeping"]["retention_seconds"], figures["erasures"]["records"]
    packets, reviews = gates["passed"] + gates["failed"], sum(oversight["reviews"].values())
    faulted = Counter(
        {check["name"]: check["failed"] + check["warned"] for check in gates["checks"]}
    )
    incomplete, altered, unequal = (
        faulted[name] for name in ("completeness", "integrity", "parity")
    )
    episodes, dropped = _of(volume["episodes"]), volume["dropped"]
    unended, unexplained = volume["episodes"] - volume["ended"], volume["finished"] - packets
    asked, gap = gates["released"] + gates["refused"], figures["parity"]["gap"]
    return [
        _topic(
            "Logging, and keeping logs for six months",
            ("Articles 12, 19, 26(6)", "MEASURE 2.4, 2.8", "A.6.2.8"),
            f"{counted(volume['records'], 'record')} of {episodes}, under a signed checkpoint. "
            f"Envelopes are kept for ever, and content {kept_for(retention)}.",
            {
                "No episode was recorded.": not volume["episodes"],
                "Content is kept for less than six months.": retention and retention < _SIX_MONTHS,
                f"Publishers cut or lost evidence: {counted(dropped, 'piece')}.": dropped,
                f"A hash or signature does not match in {_of(altered)}.": altered,
                f"No end is recorded for {_of(unended)}.": unended,
                f"The content of {counted(erased, 'record')} was erased in this period.": erased,
            },
            "Whether everything that the system did was reported to the ledger.",
        ),
        _topic(
            "Human oversight",
            ("Article 14", "GOVERN 3.2, MAP 3.5", "A.9.2"),
            f"{counted(reviews, 'review')}, {oversight['by_people']:,} recorded as a "
            f"person's. {oversight['episodes_reviewed']:,} of {episodes} have a review's verdict.",
            {
                "No review was recorded.": not reviews,
                "No review is recorded as a person's.": reviews and not oversight["by_people"],
                f"Still open: {counted(appeals['open'], 'appeal')}.": appeals["open"],
            },
            "The overseers' competence and authority, and their means to stop the system.",
        ),
        _topic(
            "Explanation",
            ("Articles 13, 86", "MEASURE 2.9", "A.8.2"),
            f"Signed packets for {packets:,} of {counted(volume['finished'], 'finished episode')}.",
            {
                "No episode has finished.": not volume["finished"],
                f"No current packet for {_of(unexplained)}.": unexplained,
                f"Required fields are lacking in {_of(incomplete)}.": incomplete,
            },
            "Instructions for use, and whether the people affected were given an explanation.",
        ),
        _topic(
            "Monitoring and incidents",
            ("Articles 72, 73", "MANAGE 4.1, 4.3", "10.2, A.8.4"),
            f"The gate judged {_of(packets)}. {counted(incidents['filed'], 'incident')} recorded.",
            {
                f"The gate failed {_of(gates['failed'])}.": gates["failed"],
                "No result was put to the gate before release.": not asked,
                f"Still open: {counted(incidents['open'], 'incident')}.": incidents["open"],
                f"The gap between cohorts was past its threshold for {_of(unequal)}.": unequal,
                "Too few outcomes with a cohort to compare groups.": gap is None,
            },
            "A monitoring plan, and whether serious incidents were reported to an authority.",
        ),
    ]


def _topic(
    topic: str, clauses: tuple[str, ...], evidence: str, gaps: Mapping[str, object], outside: str
) -> Requirement:
    frameworks = dict(zip(("eu_ai_act", "nist_ai_rmf", "iso_42001"), clauses, strict=True))
    missing = [words for words, holds in gaps.items() if holds]
    found = {"evidence": evidence, "missing": missing, "outside_the_ledger": outside}
    return cast(Requirement, {"topic": topic, **frameworks, **found})


def _of(episodes: int) -> str:
    """A number of episodes in words, such as "3 episodes"."""
    return counted(episodes, "episode")


def kept_for(seconds: int | None) -> str:
    return "until it is erased on request" if seconds is None else f"for {seconds / 86400:g} days"
