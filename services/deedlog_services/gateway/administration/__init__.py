"""The work behind the administrator's routes, and the gateway's background jobs for it."""
