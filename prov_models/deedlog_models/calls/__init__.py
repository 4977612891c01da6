"""What a tool call does, as far as its name and arguments tell: whether it changes something."""
