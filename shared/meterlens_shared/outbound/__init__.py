"""Connections to addresses that users give: the rules for them, and the sending of messages."""
