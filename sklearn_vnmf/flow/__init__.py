"""``OpticalFlowVNMF`` with its solvers and kernels."""
