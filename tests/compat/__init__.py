"""E2B's published clients against a real hutchd."""
