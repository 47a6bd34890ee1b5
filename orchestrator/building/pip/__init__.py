"""The pip builder: a Python package with compiled code, built by its own backend."""
