"""The annotation page: a local server, and its JavaScript modules in ``static``."""
