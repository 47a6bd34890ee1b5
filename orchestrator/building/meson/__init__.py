"""The Meson builder."""
