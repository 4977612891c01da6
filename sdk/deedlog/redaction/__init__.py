"""Replaces personal data and secrets with keyed stand-ins, before an event is stored."""
