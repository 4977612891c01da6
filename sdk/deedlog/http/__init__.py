"""The parts of `Client`, and a log that is read through a gateway."""
