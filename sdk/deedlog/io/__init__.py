"""Files and text, on their way from and to people."""
