"""What a ledger stores and signs: statements, records, acts and the charter, in strict JSON."""
