"""The `deedlog` program, which the server and the SDK both install.

Since both name this one entry point, it does not matter which of them was installed last. It runs
the full command line if the server is there, and otherwise the SDK's `verify` and `audit`.
"""

import sys
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec

from deedlog import __version__


def main() -> int:
    if not find_spec("deedlog_services"):
        from deedlog import command

        return command.main()
    # Both distributions hold the package `deedlog`, so the later install replaced its files.
    if (server_version := version("deedlog")) != __version__:
        print(
            f"deedlog: the server is version {server_version}, but version {__version__} of "
            "deedlog-sdk was installed over it; install the same version of both",
            file=sys.stderr,
        )
        return 2
    import_module("deedlog_services.cli.main").main()
    return 0
