"""Non-negative matrix factorisation estimators with their solvers and kernels.

Equation and section numbers in this package refer to T. Guthier, *Visual Motion Processing*, 2016.
In array shapes, H and W are height and width, C is the channel count, J is the pattern count, and
(kh, kw) is the pattern size.
"""
