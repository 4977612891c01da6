"""The web console's pages, and who may see each."""

from fastapi import APIRouter

from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.console import (
    figures,
    finding,
    lineage,
    overview,
    query,
    records,
    rendering,
    session,
    verify,
)
from deedlog_services.gateway.console.run import page as run

router = APIRouter(tags=["console"], include_in_schema=False)
_READ, _ENTER = needs(Right.READ), needs(Right.ENTER)

router.add_api_route("/", overview.overview, dependencies=_READ)
router.add_api_route("/episodes", finding.episodes, dependencies=_READ)
router.add_api_route("/episodes/{episode}", run.episode, dependencies=_READ)
router.add_api_route("/episodes/{episode}/value", run.value, dependencies=_READ)
router.add_api_route("/inbox", finding.inbox, dependencies=_READ)
router.add_api_route("/records/{index}", records.record, dependencies=_READ)
router.add_api_route("/teams", figures.teams, dependencies=_READ)
router.add_api_route("/failures", figures.failures, dependencies=_READ)
router.add_api_route("/compare", figures.compare, dependencies=_READ)
router.add_api_route("/report", figures.report, dependencies=_READ)
router.add_api_route("/lineage.csv", lineage.table, dependencies=_READ)
router.add_api_route("/lineage", lineage.lineage, dependencies=_READ)
router.add_api_route("/query", query.query, dependencies=_READ)
router.add_api_route("/verify", verify.verify, dependencies=_ENTER)
router.add_api_route("/static/{name}", rendering.static, dependencies=_ENTER)
router.add_api_route("/favicon.ico", rendering.no_icon, dependencies=_ENTER)
router.add_api_route("/login", session.log_in, methods=["POST"], dependencies=_ENTER)
router.add_api_route("/logout", session.log_out, methods=["POST"], dependencies=_ENTER)
