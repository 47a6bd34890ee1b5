"""From a matrix to cell results, and from cell results to a report."""
