"""Fault search: finds where harm was seen in a cone, and the step at which it began."""
