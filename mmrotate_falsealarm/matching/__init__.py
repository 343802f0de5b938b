"""From a data set to the table of outcomes. ``tpfp.py``, one folder up, gives the outcomes."""
