"""From a tool's message to a place in the project."""
