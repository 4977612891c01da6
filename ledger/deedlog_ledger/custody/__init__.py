"""Evidence that leaves the ledger: bundles, backups and archives, and the way back."""
