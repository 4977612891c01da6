"""`VerifierKey`, which the `verify_*` functions take."""

from deedlog.tlog.notes import VerifierKey as VerifierKey
