"""Reads event files, chat transcripts and OpenTelemetry traces, telling the format by content."""

from deedlog_services.importer.memory import read_log

__all__ = ["read_log"]
