"""The example retailer."""
