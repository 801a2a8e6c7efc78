"""Raises an alert when an e-bike starts charging indoors."""
