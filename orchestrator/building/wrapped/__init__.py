"""The builders whose own scripts call the compiler, which a wrapper stands in front of."""
