"""Who has been let in, and what each of them may write."""
