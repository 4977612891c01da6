"""From a message to its receipts: the rules of the only writer."""
