"""Runs a whole ledger on one host: its processes, its private bus, and who may enter that."""
