"""The store on SQLite. No other part of the ledger holds SQL or a connection."""
