"""The list of the project's asserts: where each is live, and whether a test reaches it."""
