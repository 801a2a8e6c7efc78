"""The console: static pages that use the public API with the caller's key."""
