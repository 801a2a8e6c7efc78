"""The e-bike monitor's requests and replies."""
