"""Narrows a finding down to a commit, a file, a flag or an assert."""
