"""Episodes as steps and dependencies, assembled from records. Every other model reads these."""
