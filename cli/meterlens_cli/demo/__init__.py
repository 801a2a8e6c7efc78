"""`meterlens demo`: the product, filled with a synthetic neighbourhood."""
