"""The four kinds of place that files are fetched from. They are only ever read."""
