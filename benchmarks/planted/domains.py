"""The businesses that the teams work in, their records, and the words of agents and tools."""

import json
from dataclasses import dataclass, field
from datetime import date
from random import Random

from benchmarks.planted.spans import Json
from benchmarks.planted.values import FORMULAS, Facts, as_json, in_json, respell

ROLES = ("lead", "finder", "pricer", "checker", "actor")
FIELDS = ("key", "ref", "price", "count", "date", "email", "code", "link", "total", "fee", "rate")


@dataclass(frozen=True)
class Domain:
    name: str
    goal: str
    agents: str  # one for each of ROLES
    tools: str  # the look-up, the terms and the action
    labels: str  # one for each of FIELDS
    stems: str  # for the key, the reference, the price and the count
    formulas: str


# fmt: off
DOMAINS = (
    Domain("refunds", "refund the customer",
           "support_lead order_agent refund_calculator compliance billing",
           "lookup_order get_refund_policy issue_refund",
           "order_id payment_id item_price units refund_date customer_email return_code receipt "
           "refund_amount handling_fee tax_rate",
           "ORD- pay_ 60-2400 2-12", "product difference tax"),
    Domain("travel", "book the stay",
           "concierge trip_researcher fare_agent policy_reviewer booking_agent",
           "find_itinerary get_rate_rules book_hotel",
           "trip_id property_id nightly_rate nights check_in guest_email rate_code voucher "
           "total_price resort_fee city_tax",
           "TRP H 90-780 2-16", "product sum tax"),
    Domain("procurement", "raise the purchase order",
           "buyer sourcing cost_analyst controller purchasing",
           "query_requisitions get_supplier_terms create_purchase_order",
           "requisition supplier_id list_price quantity delivery_date contact cost_centre quote "
           "order_value freight percentage",
           "REQ-26- V- 900-480000 5-900", "sum tax discount rounded"),
    Domain("clinic", "schedule the treatment",
           "front_desk records_agent benefits_agent clinical_reviewer scheduler",
           "get_referral get_coverage book_appointment",
           "referral_id mrn hourly_rate minutes visit_date patient_email auth_code letter "
           "estimate facility_fee coverage_pct",
           "RF  120-640 20-180", "hours"),
    Domain("deployments", "roll out the release",
           "release_manager build_inspector capacity_planner change_reviewer deployer",
           "describe_release get_pricing deploy_service",
           "change_id build_id node_cost replicas window owner approval_code manifest "
           "budget base_charge uplift_pct",
           "CHG00 build- 55-1900 3-64", "product sum rounded"),
    Domain("claims", "settle the claim",
           "Coordinator ClaimsIntake Adjuster Auditor Payments",
           "fetchClaim fetchPolicyTerms sendPayout",
           "claimNumber policyNumber assessedLoss items payDate claimantEmail perilCode report "
           "payout deductible depreciationPct",
           "CLM/ P 1500-95000 2-9", "difference discount"),
)
DUTIES = {
    "lead": "Work out what is needed, delegate it, and answer the user.",
    "finder": "Look the record up and report what matters from it.",
    "reader": "Open the hand-over that you are pointed to and report its contents.",
    "relay": "Pass each request on to the right colleague. Change nothing.",
    "pricer": "Work out the amount due under the current terms.",
    "checker": "Check each request before it is carried out.",
    "writer": "Save the details for the team that carries the work out.",
    "actor": "Carry the request out with your tools and say what happened.",
}
RULES = ("Be concise.", "Never guess.", "Use at most 8 steps.", "Retry up to 2 times.")
OPENINGS = ("Here is what I have.", "Details below.", "Summary so far:", "OK.", "Next:")
CHATTER = (
    "", "", "", "Let me take care of that.", "Step {a} of {b}.", "This takes about {c} seconds.",
    "I have {a} things left to do, and I am roughly {c}% done.", "Usually {a}-{b} business days.",
)
TIMEOUTS = (
    "TimeoutError: no response after 30000 ms", "HTTPStatusError: 429 Too Many Requests",
    "ConnectionResetError: [Errno 104] Connection reset by peer",
)
BREAKDOWNS = (
    "HTTPStatusError: 500 Internal Server Error", "TimeoutError: no response after 30000 ms",
    "OperationalError: too many connections (max 200)", "ToolError: the request failed",
    "ServiceError: could not process {label} {value}: backend returned 503",
    "AuthenticationError: the service account's certificate has expired",
)
REJECTIONS = (
    "ValueError: {label} {value} does not match our records", "ValidationError: invalid {label}",
    "ToolError: '{value}' was not accepted", "HTTPStatusError: 422 Unprocessable Entity",
    "ToolError: the request failed", "ApiError: request for {key} declined (E4012)",
)
OBJECTIONS = (
    "GuardrailTripped: {label} {value} differs from the system of record",
    "GuardrailTripped: {label} could not be verified", "GuardrailTripped: blocked by rule 14",
)
LISTS = (("- {}: {}", "\n"), ("**{}**: {}", "\n"), ("the {} is {}", ", "), ("{} {}", "; "))
MISSES = (('{"hits": [], "total": 0}', ""), ("No results.", ""), ("", "KeyError: not in cache"))
RECEIPTS = ('{"status": "ok", "id": "#"}', "Accepted as #.", '{"code": 201, "confirmation": "#"}')
COMMON_FILES = (
    ("/etc/config.yaml", "region: eu-west-1\ntimeout_s: 30\nmax_retries: 3\nport: 8443\n"),
    ("/opt/templates/note_v2.md", "# Summary\nDear {{name}},\n{{details}}\nForm 1180, 2025-11-04"),
)
# fmt: on


@dataclass
class Case:
    """The piece of work, as the systems of record hold it."""

    domain: Domain
    today: date
    currency: str
    formula: str  # empty if the price is paid as it stands
    asked: Facts  # what the user says
    terms: Facts
    rows: list[Facts]  # the record and, after it, its neighbours in a table
    needed: list[str]  # the action's arguments
    shows_working: bool
    place: str  # the path, URL or key through which two teams pass the work
    stored: tuple[str, Facts] = field(default_factory=lambda: ("", {}))  # what lies there
    ending: str = ""  # the role whose call or check fails for good
    suspect: str = "ref"  # the field that its refusal is about

    def label(self, name: str) -> str:
        return self.domain.labels.split()[FIELDS.index(name)]

    def record(self, facts: Facts) -> Json:
        return {self.label(name): as_json(it) for name, it in facts.items()}

    def operands(self) -> tuple[str, ...]:
        return FORMULAS[self.formula][0] if self.formula else ()

    def wanted(self, facts: Facts) -> Facts:
        return {name: it for name, it in facts.items() if name in (*self.needed, *self.operands())}

    def prose(self, rng: Random, facts: Facts, opening: str = "") -> str:
        form, joint = rng.choice(LISTS)
        said = [form.format(self.label(n).replace("_", " "), it.text) for n, it in facts.items()]
        rng.shuffle(said)
        return f"{opening or rng.choice(OPENINGS)}\n{joint.join(said)}".strip()

    def look_up(self, rng: Random) -> tuple[str, Facts]:
        """The look-up's result, and the record's values as it spells them."""
        found, empty = self.rows[0], dict.fromkeys(self.record(self.rows[-1]))
        if len(self.rows) == 1 and rng.random() < 0.3:
            found = {name: respell(rng, it, self.currency) for name, it in found.items()}
            return self.prose(rng, found, "1 matching record, last updated 3 days ago."), found
        rows = [empty | self.record(row) for row in rng.sample(self.rows, len(self.rows))]
        text = json.dumps({"count": len(rows), "results": rows} if rows[1:] else rows[0])
        forms = [text, json.dumps({"statusCode": 200, "body": text})]
        if rows[1:]:
            cells = [list(empty), ["---"] * len(empty), *(row.values() for row in rows)]
            lines = ("| " + " | ".join(str(it or "") for it in row) + " |" for row in cells)
            forms += ["\n".join(lines)] * 2
        return rng.choice(forms), in_json(found)

    def document(self, rng: Random, facts: Facts) -> tuple[str, Facts]:
        """A file's content, and the values as it spells them."""
        row = self.record(facts)
        csv = ",".join(row) + "\n" + ",".join(map(str, row.values()))
        yaml = "\n".join(f"{key}: {it}" for key, it in row.items())
        return rng.choice((json.dumps(row), json.dumps(row, indent=2), csv, yaml)), in_json(facts)

    def writing(self) -> tuple[str, Json, str]:
        """The tool that stores the hand-over, its arguments and its result."""
        text = self.stored[0]
        if self.place.startswith("/"):
            return "write_file", {"path": self.place, "content": text}, f"Wrote {len(text)} bytes"
        if self.place.startswith("https:"):
            return "upload", {"body": text}, json.dumps({"status": 201, "url": self.place})
        return "kv_set", {"key": self.place, "value": text, "ttl": 86400}, "OK"

    def reading(self, rng: Random) -> tuple[str, Json, str]:
        text = rng.choice((self.stored[0], json.dumps({"ok": True, "content": self.stored[0]})))
        if self.place.startswith("/"):
            return "read_file", {"path": self.place}, text
        if self.place.startswith("https:"):
            return "http_get", {"url": self.place}, text
        return "kv_get", {"key": self.place}, text
