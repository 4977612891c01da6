"""OpenTelemetry's protocol, over HTTP and gRPC."""
