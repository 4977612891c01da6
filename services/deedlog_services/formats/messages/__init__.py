"""Chat transcripts: `message` reads each program's form, and `transcripts` builds the events."""
