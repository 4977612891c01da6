"""Finds the values in content, and how each step came by them. No language model is used."""
