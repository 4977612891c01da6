"""Sends notices to people, grouped, at least once, and at no cost to the ledger."""
