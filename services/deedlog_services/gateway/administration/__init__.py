"""The work behind an administrator's routes, and the jobs that run beside them."""
