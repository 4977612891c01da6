"""Readers for the ways in which each agent framework departs from the conventions."""
