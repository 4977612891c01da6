"""Explanations: when a run calls for one, which facts it may state, and how it is worded."""
