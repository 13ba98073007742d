"""The options of each command, in a module of its name with ``HELP`` and ``add_options``.

These modules import nothing slow. Where an option sets a parameter of the library, its ``dest`` is
that parameter's name, so that ``format_parameter`` can spell the parameter as the option.
"""
