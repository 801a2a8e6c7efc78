"""The public API: keys, records, imports, models, jobs and the customer view."""
