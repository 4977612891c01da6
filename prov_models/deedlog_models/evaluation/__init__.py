"""How well an episode went, whether it is certified, and figures across episodes."""
