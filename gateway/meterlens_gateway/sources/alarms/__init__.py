"""Alarms about sources, and the messages that tell people of them."""
