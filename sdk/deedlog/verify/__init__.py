"""The offline checks behind `deedlog.bundles`, `deedlog verify` and `deedlog audit`."""
