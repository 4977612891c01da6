"""Keeps what has been worked out about an episode, for as long as the log gives the same result.

An episode's analysis has parts: its records, its graph of steps, the flow of its values and the
search for its fault. Each part is a pure function of the log, and is computed when first asked for.
"""
