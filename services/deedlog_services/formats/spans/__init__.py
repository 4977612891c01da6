"""OpenTelemetry spans: a dialect reads each convention, and `story` builds the events."""
