"""Customers, meters and readings, and the imports that bring them."""
