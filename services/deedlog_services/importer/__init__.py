"""Imports event files, chat transcripts and OpenTelemetry traces into a ledger or into memory."""

from deedlog_services.importer.memory import read_log

__all__ = ["read_log"]
