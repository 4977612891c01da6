"""The page of one episode: the answer, and the run as a conversation, timeline or picture."""
