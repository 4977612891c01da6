"""Other programs' formats as events: an adapter for each format, and a builder for each form."""
