"""Finding content, and erasing it as far as it was repeated, unless it is under a hold."""
