"""The commands. `main` takes the Typer `app` of every module here.

Every module is imported for `--help`, so each imports what is heavy inside its commands.
"""
