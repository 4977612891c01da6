"""What every service shares: settings, the bus, following the log, and running to the end."""
