"""Splits a home's power into appliances."""
