"""Converts OpenTelemetry spans into events.

`otlp` makes a record of each span, `dialects` reads each convention's attributes, and `story`
builds an episode's events from the spans of one run.
"""
