"""The checks that a result must pass, and the making of the packet that records them."""
