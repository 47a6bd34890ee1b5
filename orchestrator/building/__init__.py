"""Configures and builds one cell. Each build system is a `Builder`, listed in `registry`."""
