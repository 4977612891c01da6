"""Where harm was seen, and where it began."""
