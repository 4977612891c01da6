"""The HTTP API and the console: the one way in for all but publishers on the bus."""
