"""``Clip``, its lazily evaluated subclasses, and validation of clips as estimator input."""
