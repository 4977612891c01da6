"""Where each framework departs from the conventions."""
