"""Converts other programs' file formats into Deedlog events.

`files` detects a file's format, `messages` converts chat transcripts, `spans` converts
OpenTelemetry spans, and `exports` turns tracing tools' exports into such spans.
"""
