"""The back ends, and the one task that each of them implements."""
