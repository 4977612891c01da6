"""Attribution, triggers and explanations."""
