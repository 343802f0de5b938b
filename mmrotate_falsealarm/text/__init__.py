"""An evaluation in words and tables, which the console, the documents and the page all show."""
