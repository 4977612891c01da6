"""Reads the files that people import, and detects each file's format from its content."""
