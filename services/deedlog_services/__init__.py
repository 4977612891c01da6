"""The services, and the command line that runs and asks them."""
