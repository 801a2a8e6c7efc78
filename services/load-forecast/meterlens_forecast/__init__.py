"""Forecasts demand from hours to a year ahead."""
