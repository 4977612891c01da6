"""The HTTP routes. The app takes the `router` of every module here."""
