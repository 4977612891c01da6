"""The episode model, and its mapping to W3C PROV. No network, no clock."""
