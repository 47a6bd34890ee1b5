"""The runner for Meson's tests."""
