"""Picks the energy services to offer a customer."""
