"""Mechanical fixes: from a finding to edits that were compiled with and without asserts, and from those to a patch."""
