"""Tell actions, gestures and face movements apart from a few dozen video clips.

The public names are listed in ``__init__.pyi``, and each is imported when it is first used.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
