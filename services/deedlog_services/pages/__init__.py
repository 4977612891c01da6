"""Packets and reports as printable pages, in Markdown or HTML."""
