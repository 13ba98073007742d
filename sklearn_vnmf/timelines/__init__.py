"""``Segment``, and conversions between timelines, intervals and state sequences."""
