"""Two teams of scripted agents that solve delivery problems, and what a ledger makes of them."""
