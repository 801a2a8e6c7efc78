"""The records database: customers, meters, and what the services keep about them."""
