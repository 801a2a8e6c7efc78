"""Imports of every kind."""
