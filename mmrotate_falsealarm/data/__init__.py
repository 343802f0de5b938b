"""Images and boxes as flat columns, from the two sides of an evaluation to one data set."""
