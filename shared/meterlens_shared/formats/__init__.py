"""Readers of the files that people bring. They know nothing of the web or the store."""
