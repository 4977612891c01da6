"""Runs the `deedlog` command for `python -m deedlog_services.cli`."""

from deedlog_services.cli.main import main

if __name__ == "__main__":  # a worker process imports this module too
    main()
