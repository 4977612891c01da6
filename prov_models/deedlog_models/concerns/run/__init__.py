"""A run as the checks read it: its calls, what its agents said, and who wrote what they read."""
