"""Converts chat transcripts: `programs` reads each format, and `transcripts` builds the events."""
