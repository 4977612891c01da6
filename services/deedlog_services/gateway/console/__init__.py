"""The web console. Its pages are rendered on the server, under the HTTP API's own roles."""
