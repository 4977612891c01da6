"""A client's side of NATS: subjects, publishing until the receipt, and asking a service."""
