"""Turns recorded OpenTelemetry spans into native episodes."""
