"""Invalidation of the kernels' disk cache."""

import shutil
import subprocess
import sys

import pytest

from sklearn_vnmf._utils import jit

KERNEL_SOURCE = """
from .helper import get_value
from .jit import jit_kernel

@jit_kernel
def run_kernel():
    return get_value()
"""
HELPER_SOURCE = """
from .constants import VALUE
from .jit import jit_helper

@jit_helper
def get_value():
    return VALUE
"""


@pytest.mark.slow
def test_jit_kernel_recompiles_after_transitive_import_changes(tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    shutil.copy(jit.__file__, package)
    (package / "kernel.py").write_text(KERNEL_SOURCE)
    (package / "helper.py").write_text(HELPER_SOURCE)
    script = (
        "from package.kernel import run_kernel;"
        "print(run_kernel(), len(run_kernel.stats.cache_hits))"
    )
    outputs = []
    for value in 1, 1, 2:
        (package / "constants.py").write_text(f"VALUE = {value}")
        command = [sys.executable, "-B", "-c", script]
        outputs.append(subprocess.check_output(command, cwd=tmp_path, text=True).strip())
    assert outputs == ["1 0", "1 1", "2 0"]
