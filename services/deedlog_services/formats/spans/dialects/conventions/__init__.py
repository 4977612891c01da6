"""Readers for the tracing conventions and SDKs that any framework may use."""
