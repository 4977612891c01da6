"""The append-only store: records, tree, checkpoints and keys. No network."""
