"""The log as a follower on another host reads it."""

import httpx

from deedlog.errors import DeedlogError, Misconfigured, Refused
from deedlog.http.transport import Transport


class FollowersTransport(Transport):
    """An HTTP transport that reports the gateway's refusal as `Misconfigured`."""

    def _error(self, response: httpx.Response) -> DeedlogError:
        # A follower that is not let in must stop. Any other error could pass for a record's fault.
        error = super()._error(response)
        if isinstance(error, Refused):
            return Misconfigured(f"{self.url} refuses this follower: {error}; see follow_token")
        return error
