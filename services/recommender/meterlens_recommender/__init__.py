"""Which offers suit a customer, and which customers suit an offer."""
