"""The report over a period. It maps evidence to requirements, and never declares compliance."""
