import importlib
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import sklearn_vnmf as sv
from sklearn_vnmf._utils.fingerprint import compute_fingerprint
from tests.helpers import fit_transform_clip

CONFIG_SOURCE = """
import functools, types, typing
GAIN = 1
UNUSED = 1
GAINS = {"day": 1}

class Settings:
    gain = 1

    class Nested:
        gain = 1

class Derived(Settings):
    pass

class Initialized:
    def __init__(self):
        self.gain = GAIN

class Record(typing.NamedTuple):
    name: str
    gain = 1

def get_gain():
    return GAIN

@functools.lru_cache(maxsize=0)
def get_decorated_gain():
    return GAIN

def read_gain(module):
    return module.GAIN

read_gain.gain = 1
settings, record = Settings(), Record("a")
options = types.SimpleNamespace(gain=1, get_gain=get_gain)
"""
FUNCTION_SOURCE = """
import os, sys
import numpy as np
import sklearn_vnmf as sv
import lab.config
from lab import config
from lab.config import Derived, Settings, get_gain, record, settings

def scale(frames, default=config):
    return np.abs(frames) * {expression}

class Scale(sv.Stage):
    module = config

    def __init__(self, memory=None):
        self.memory = memory

    def transform_frames(self, frames):
        return frames * self.module.GAIN
"""
CLIP = np.ones((2, 8, 8))


@pytest.fixture
def import_config(tmp_path, monkeypatch):
    """Return a function that writes the package ``lab`` and imports its module ``config``."""

    def import_module(directory_name="project"):
        package = tmp_path / directory_name / "lab"
        package.mkdir(parents=True)
        (package / "__init__.py").touch()
        (package / "config.py").write_text(CONFIG_SOURCE)
        monkeypatch.syspath_prepend(package.parent)
        return importlib.import_module("lab.config")

    yield import_module
    for name in "lab", "lab.config":
        sys.modules.pop(name, None)


def execute_source(source):
    namespace = {"__name__": "notebook"}
    exec(textwrap.dedent(source), namespace)
    return namespace


def assert_cache_detects_change(function, statement, namespace, memory):
    stage = sv.FrameFunction(function, memory=memory)
    key = compute_fingerprint(function)
    assert fit_transform_clip(stage, CLIP).mean() == 1
    assert compute_fingerprint(function) == key
    exec(statement, namespace)
    assert fit_transform_clip(stage, CLIP).mean() == 2


DATA_CASES = [
    ("config.GAIN", "config.GAIN = 2"),
    ("lab.config.GAIN", "config.GAIN = 2"),
    ("default.GAIN", "config.GAIN = 2"),
    ("getattr(config, 'GAIN')", "config.GAIN = 2"),
    ("[config.GAIN for _ in 'a'][0]", "config.GAIN = 2"),
    ("config.GAINS['day']", "config.GAINS['day'] = 2"),
    ("config.options.gain", "config.options.gain = 2"),
    ("Settings.gain", "Settings.gain = 2"),
    ("Derived.gain", "Settings.gain = 2"),
    ("config.Settings.Nested.gain", "Settings.Nested.gain = 2"),
    ("settings.gain", "Settings.gain = 2"),
    ("record.gain", "config.Record.gain = 2"),
]
CODE_CASES = [
    ("get_gain()", "config.GAIN = 2"),
    ("config.get_decorated_gain()", "config.GAIN = 2"),
    ("config.options.get_gain()", "config.GAIN = 2"),
    ("config.read_gain(config)", "config.GAIN = 2"),
    ("config.read_gain.gain", "config.read_gain.gain = 2"),
    ("config.Initialized().gain", "config.GAIN = 2"),
    ("getattr(config, 'gain'.upper())", "config.GAIN = 2"),
]


@pytest.mark.parametrize(
    ("directory_name", "expression", "statement"),
    [("project", *case) for case in DATA_CASES + CODE_CASES]
    + [("site-packages", *case) for case in DATA_CASES],
)
def test_cache_detects_changed_attribute(
    directory_name, expression, statement, import_config, tmp_path
):
    import_config(directory_name)
    namespace = execute_source(FUNCTION_SOURCE.format(expression=expression))
    assert_cache_detects_change(namespace["scale"], statement, namespace, tmp_path / "cache")


@pytest.mark.parametrize(
    "body",
    [
        "from lab.config import GAIN; return frames * GAIN",
        "from lab import config; return frames * config.GAIN",
        "import lab.config; return frames * lab.config.GAIN",
    ],
)
def test_cache_detects_changed_attribute_of_local_import(body, import_config, tmp_path):
    namespace = {"config": import_config()}
    function = execute_source(f"def scale(frames): {body}")["scale"]
    assert_cache_detects_change(function, "config.GAIN = 2", namespace, tmp_path / "cache")


def test_cache_detects_changed_environment_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_GAIN", "1")
    namespace = execute_source("import os\ndef scale(x): return x * int(os.environ['LAB_GAIN'])")
    statement = "os.environ['LAB_GAIN'] = '2'"
    assert_cache_detects_change(namespace["scale"], statement, namespace, tmp_path)


def test_cache_detects_changed_attribute_read_by_stage(import_config, tmp_path):
    config = import_config()
    stage = execute_source(FUNCTION_SOURCE.format(expression=1))["Scale"](tmp_path / "cache")
    for config.GAIN in 1, 2, 1:
        assert fit_transform_clip(stage, CLIP).mean() == config.GAIN


def test_fingerprint_ignores_unread_attributes(import_config):
    config = import_config()
    function = execute_source(FUNCTION_SOURCE.format(expression="config.GAIN"))["scale"]
    key = compute_fingerprint(function)
    config.UNUSED = 2
    assert compute_fingerprint(function) == key


@pytest.mark.slow
def test_fingerprint_is_equal_across_processes(import_config, tmp_path):
    import_config()
    expression = (
        "(config.options, record, sys.stderr, os.getenv('HOME'), np.random.rand, {'a', 'b'})"
    )
    script = FUNCTION_SOURCE.format(expression=expression) + textwrap.dedent("""
        from sklearn_vnmf._utils.fingerprint import compute_fingerprint
        print(compute_fingerprint([scale, Scale(), sv.FrameFunction(np.sqrt)]))
    """)
    (path := tmp_path / "project/script.py").write_text(script)
    environments = [os.environ | {"PYTHONHASHSEED": seed} for seed in "12"]
    keys = {subprocess.check_output([sys.executable, path], env=env) for env in environments}
    assert len(keys) == 1


def test_fingerprint_of_unpicklable_value_is_unique():
    generator = (value for value in ())
    assert compute_fingerprint([generator]) != compute_fingerprint([generator])
