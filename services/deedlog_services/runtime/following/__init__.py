"""What every follower has: its loop, its place in the log, side tables and conclusions."""
