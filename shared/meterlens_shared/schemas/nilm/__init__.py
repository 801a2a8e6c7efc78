"""The appliance service's requests and replies."""
