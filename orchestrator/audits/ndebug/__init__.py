"""The `ndebug` audit, which asks where asserts are live."""
