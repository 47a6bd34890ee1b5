"""The list of the project's asserts, and which of them the tests reach."""
