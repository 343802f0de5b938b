"""Figures, all counted from rows of the table of outcomes."""
