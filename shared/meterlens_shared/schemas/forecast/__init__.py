"""The load-forecast service's requests and replies."""
