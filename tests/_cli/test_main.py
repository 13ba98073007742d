import io
import os
import re
import signal
import subprocess
import sys

import joblib
import psutil
import pytest

from sklearn_vnmf._cli import train
from sklearn_vnmf._cli.arguments import build_parser
from sklearn_vnmf._cli.main import main
from sklearn_vnmf._utils.parameter_names import format_parameter
from tests._cli.helpers import SPECIAL_LABEL


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("evaluate nowhere", "does not exist"),
        ("evaluate CLIPS --groups (", "regular expression"),
        ("evaluate CLIPS --groups p", "in the group"),
        ("train CLIPS -o nowhere/model", "Cannot write"),
        ("predict nowhere a.mp4", "nowhere"),
        ("predict MODEL a.mp4 --window 2", "needs --timeline"),
        ("predict MODEL a.mp4 --subject a --subject b", "once per --region"),
        ("predict MODEL a.mp4 --region 0,0,9,9 --region 0,0,9,9", "must be different"),
        ("evaluate CLIPS --group-column cage", "needs a table"),
        ("predict MODEL EMPTY", "no videos in"),
        ("predict MODEL a.mp4 --timeline -o a.csv --bouts a.csv", "would both write"),
        ("evaluate CLIPS --scored span", "needs a table"),
        ("evaluate CLIPS --predictions out.doc", "must end in"),
    ],
)
def test_errors_are_one_line(
    arguments, expected_message, model_path, clip_directory, tmp_path, capsys
):
    paths = {"CLIPS": str(clip_directory), "MODEL": model_path, "EMPTY": str(tmp_path)}
    assert main([paths.get(word, word) for word in arguments.split()]) == 1
    out, err = capsys.readouterr()
    assert "Accuracy" not in out
    assert re.fullmatch(f"sklearn-vnmf: error: .*{expected_message}.*\n", err)


@pytest.mark.parametrize(("available_gib", "expected"), [(0.2, 1), (3.5, 3), (64, 16)])
def test_default_job_count_is_limited_by_memory(available_gib, expected, monkeypatch):
    memory = psutil.virtual_memory()._replace(available=int(available_gib * 2**30))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 16)
    assert build_parser().parse_args(["evaluate"]).n_jobs == expected
    assert build_parser().parse_args(["evaluate", "-j", "-1"]).n_jobs == -1


@pytest.mark.parametrize("text", ["0", "1.5", "all"])
def test_invalid_job_count_is_refused(text, capsys):
    with pytest.raises(SystemExit):
        main(["evaluate", "-j", text])
    assert f"non-zero integer, got {text!r}" in capsys.readouterr().err


def test_output_is_utf_8_in_ascii_pipe(model_path, special_directory, monkeypatch):
    pipe = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", pipe)
    assert main(["predict", model_path, str(special_directory / SPECIAL_LABEL)]) == 0
    assert SPECIAL_LABEL in pipe.buffer.getvalue().decode()


def test_interrupt_leaves_no_model(clip_directory, tmp_path, monkeypatch, capsys):
    def raise_interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(train, "calibrate", raise_interrupt)
    assert main(["train", str(clip_directory), "-o", str(tmp_path / "model")]) == 130
    assert capsys.readouterr().err.endswith("interrupted\n")
    assert not list(tmp_path.iterdir())


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "sklearn_vnmf", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "evaluate" in result.stdout
    assert not re.search("numpy|sklearn\\b", result.stderr)


def test_messages_name_parameters_as_options(monkeypatch, capsys):
    def raise_error(options):
        raise ValueError(f"Set {format_parameter('n_jobs', 2)} or {format_parameter('n_slots')}.")

    monkeypatch.setattr(train, "run_command", raise_error)
    assert main(["train", "a.csv", "-o", "model"]) == 1
    assert capsys.readouterr().err.endswith("Set --jobs 2 or n_slots=.\n")
    assert format_parameter("n_jobs", 2) == "n_jobs=2"


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_signal_exits_without_traceback_or_temporary_files(name, clip_directory, tmp_path):
    """SIGTERM comes once a temporary directory exists, and the others during the imports."""
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "sklearn_vnmf",
        "evaluate",
        str(clip_directory),
    ]
    with subprocess.Popen(
        command,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(getattr(signal, name), signal.SIG_DFL),
    ) as process:
        expected_text = "Evaluating" if name == "SIGTERM" else "sklearn.utils"
        next(line for line in process.stderr if expected_text in line)
        process.send_signal(getattr(signal, name))
        remaining_output = process.stderr.read()
    assert process.returncode == 128 + getattr(signal, name)
    assert "Traceback" not in remaining_output
    assert not list(tmp_path.iterdir())


# Runs the program, and interrupts it in a library that catches everything, or inside exec.
_INTERRUPT_SCRIPT = """
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)

def interrupt_import(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        try:
            signal.raise_signal(signal.SIGINT)
        except BaseException:
            pass

def interrupt_exec(event, arguments):
    if event == "tempfile.mkdtemp":
        exec("signal.raise_signal(signal.SIGINT)")

sys.addaudithook(globals()[sys.argv.pop(1)])
runpy.run_module("sklearn_vnmf", run_name="__main__")
"""


@pytest.mark.slow
@pytest.mark.parametrize("hook_name", ["interrupt_import", "interrupt_exec"])
def test_sigint_exits_during_import_and_exec(hook_name, clip_directory, tmp_path):
    (tmp_path / "interrupted.py").write_text(_INTERRUPT_SCRIPT)
    command = [sys.executable, "-m", "interrupted", hook_name, "evaluate", str(clip_directory)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 130
    assert result.stderr.endswith("sklearn-vnmf: interrupted\n")
    assert "Traceback" not in result.stderr
