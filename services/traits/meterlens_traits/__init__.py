"""Infers household characteristics from interval readings."""
