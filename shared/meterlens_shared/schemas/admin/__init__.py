"""Running Meterlens: keys, jobs, models, fleet runs and the audit log."""
