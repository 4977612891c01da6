"""The store on a PostgreSQL server, where several ledger processes take turns to write."""
