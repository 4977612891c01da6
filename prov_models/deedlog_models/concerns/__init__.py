"""Checks that notice the failures which raise no error, each with the passages that show it."""
