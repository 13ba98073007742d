"""One module for each annotation format.

The module of a tabular format has ``find_table(sheet)``, which returns None unless the sheet has
the format's signature, and ``read_table(table, context)``. All readers return times in seconds
from the video's first frame.
"""
