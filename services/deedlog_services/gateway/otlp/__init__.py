"""Support for receiving OpenTelemetry's protocol (OTLP) over HTTP and gRPC."""
