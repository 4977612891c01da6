"""Evidence that leaves the ledger (bundles, backups, archives), and restoring or moving it."""
