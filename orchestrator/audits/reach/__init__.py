"""The `unreached-assert` audit, which measures the asserts that the tests evaluate."""
