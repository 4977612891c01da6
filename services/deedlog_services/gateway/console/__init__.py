"""The web console: pages rendered on the server, from the same API and roles as all else."""
