"""Explanation packets: the small record of an outcome, and all that is rendered from it."""
