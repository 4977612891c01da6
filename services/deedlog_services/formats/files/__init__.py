"""Files as people save them, with the format told by their content."""
