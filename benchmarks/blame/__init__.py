"""How often attribution is right, and the fit of its ranker. Nothing here is timed."""
