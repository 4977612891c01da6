"""The `deedlog` command. It alone knows every service."""
