"""What is stored: the models of cell results and reports, and the output folder."""
