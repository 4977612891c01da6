"""Conventions and SDKs that any framework may use."""
