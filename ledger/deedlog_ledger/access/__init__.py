"""Access control: the grants of a ledger, and what each source may write."""
