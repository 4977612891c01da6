"""One replaceable row for each episode, and what follows from many rows."""
