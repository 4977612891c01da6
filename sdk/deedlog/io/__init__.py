"""Reads and writes the files and text that people handle: TOML, CSV and terminal output."""
