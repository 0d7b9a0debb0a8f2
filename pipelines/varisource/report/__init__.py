"""The offline HTML report, the data of its figures, and the table of scores."""
