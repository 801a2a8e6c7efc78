"""A sequence network for the 24 hours after the last reading. It shares no fit with the default method's experts."""
