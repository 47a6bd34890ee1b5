"""The one cache of answers, and the one stamp that says whether a file changed."""
