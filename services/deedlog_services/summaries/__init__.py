"""Keeps one row for each episode, answers the questions across them, and tells people."""
