"""The ledger's only writer: how a message becomes records, a checkpoint and receipts."""
