"""The route that tells callers their own name, role and rights."""

from deedlog.answers.log import Whoami
from deedlog_services.gateway.access.rights import Caller, Right, needs
from deedlog_services.gateway.wire import api

router = api("access")


@router.get("/v1/caller", dependencies=needs(Right.ENTER))
async def whoami(caller: Caller) -> Whoami:
    """The caller's name, role and rights. On an open ledger the name and role are null."""
    return {
        "name": caller.name,
        "source": caller.source,
        "role": caller.grant.role.value if caller.grant else None,
        "expires": caller.grant.expires if caller.grant else None,
        "rights": sorted(right.value for right in caller.rights),
    }
