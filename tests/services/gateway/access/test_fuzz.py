"""Schemathesis against every route of the OpenAPI document, as an administrator.

DEEDLOG_TEST_EXAMPLES sets how many requests of each kind a route gets.
"""

import os
from contextlib import suppress
from unittest import SkipTest

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.errors import FailureGroup
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from deedlog import Client
from tests.support.harness import Running
from tests.support.tokens import event, token_for

EXAMPLES = int(os.environ.get("DEEDLOG_TEST_EXAMPLES", "6"))
CHECKS = [status_code_conformance, content_type_conformance, response_schema_conformance]
EPISODE = [
    event("known", "s", "episode.started", data={"goal": "Refund an order"}),
    event("known", "t", name="refund", status="error", generated=["known"], data={"input": 17}),
    event("known", "x", "episode.ended", status="error"),
]


@pytest.fixture
def ledger(tmp_path):
    token = token_for(tmp_path / "data", "admin")
    with Running(tmp_path / "data", only=None, env={"DEEDLOG_COSTLY_PER_MINUTE": 10**6}) as running:
        running.client = Client(running.url, token)
        running.headers = {"Authorization": f"Bearer {token}"}
        running.publish(EPISODE)
        running.client.settle()
        yield running


def statuses(ledger, operation, mode, failures):
    seen = []

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=HealthCheck)
    @given(operation.as_strategy(mode), st.booleans())
    def send(case, unknown):
        if not unknown:  # most made-up names end at a 404
            named = {"episode", "artifact"} & (case.path_parameters or {}).keys()
            case.path_parameters = (case.path_parameters or {}) | dict.fromkeys(named, "known")
        answer = case.call(base_url=ledger.url, headers=ledger.headers, timeout=120)
        seen.append(answer.status_code)
        try:
            assert answer.status_code != 500
            case.validate_response(answer, checks=CHECKS)
        except (AssertionError, FailureGroup) as error:
            failures.append(f"{case.as_curl_command()}: {getattr(error, 'exceptions', error)}")

    with suppress(Unsatisfiable, SkipTest):  # a route with no input has no bad input
        send()
    return seen


def test_every_answer_fits_its_schema_and_none_is_a_500(ledger):
    schema = schemathesis.openapi.from_dict(ledger.client.get("/openapi.json"))
    operations = [each.ok() for each in schema.get_all_operations()]
    # Reads first and retirement last, since a write may leave less to find.
    operations.sort(key=lambda each: (each.method != "get", "retire" in each.path))
    failures = []
    for operation in operations:
        seen = [
            status
            for mode in GenerationMode
            for status in statuses(ledger, operation, mode, failures)
        ]
        assert seen and 401 not in seen, operation.label
    assert not failures, "\n".join([*failures, ledger.output.read_text()[-2000:]])
