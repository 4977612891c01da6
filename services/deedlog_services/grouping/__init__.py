"""Which recorded spans make one run. The bridge publishes by it, and an erasure follows it."""
