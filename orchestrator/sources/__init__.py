"""The project's files, and the state that they are in."""
