"""What happens to an alert once the detector has decided it: storing, the operator's desk, and delivery."""
