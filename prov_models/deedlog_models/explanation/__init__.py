"""When a run calls for an explanation, what that may say, and its words."""
