"""The only writer: takes events off the bus, appends them, and sends receipts."""
