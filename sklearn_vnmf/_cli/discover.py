"""The discover command."""

import shlex
from argparse import Namespace
from pathlib import Path

from .._utils.atomic_write import write_bytes_atomically
from ..clips.clip import Clip
from ..datasets import write_annotations, write_table
from ..persistence.model_files import save_model
from ..pipeline import convert_to_motif_segmenter
from ..segmentation.motif_clustering import check_motif_count
from .backend import select_backend
from .messages import escape_text
from .models import open_default_model, set_nested_parameters
from .motif_report import render_motif_report
from .outputs import Output, check_outputs, list_network_files
from .prediction_files import write_bout_table
from .recordings import make_recording_finder

_FILE_NAMES = "report.html", "timelines.csv", "usage.csv", "names.csv", "model.vnmf"


def run_command(options: Namespace) -> None:
    """Fit a motif segmenter, and write its results to the output directory."""
    check_motif_count(options.n_motifs)
    finder = make_recording_finder(options)
    directory, overwrite = Path(options.output).expanduser(), options.overwrite
    paths = [directory / name for name in _FILE_NAMES]
    report_path, timelines_path, usage_path, names_path, model_path = paths
    inputs = [*finder.input_paths, *list_network_files(options.network)]
    outputs = [Output("--output", path) for path in paths]
    check_outputs(outputs, inputs, overwrite, output_directories=[directory])

    with open_default_model(options, for_recordings=True) as segmenter:
        model = convert_to_motif_segmenter(segmenter, options.n_motifs, options.random_state)
        clips = finder.list_recordings()
        with select_backend(clips):
            crops = model[:1].fit_transform(clips)
            timelines = list(model[1:].fit_predict(crops, motifs__groups=_list_groups(clips)))
    labels = model.classes_.tolist()
    directory.mkdir(exist_ok=True)
    set_nested_parameters(model, verbose=False, n_jobs=None)
    save_model(model, model_path, overwrite=overwrite)
    write_annotations(timelines_path, timelines, clips, overwrite)
    write_bout_table(usage_path, clips, timelines, labels, None, overwrite)
    write_table(names_path, [{"motif": label, "name": None} for label in labels], overwrite)
    report = render_motif_report(model[-1], clips, crops[:, 0], timelines, not options.quiet)
    write_bytes_atomically(report_path, report.encode())

    arguments = timelines_path, names_path, "-o", directory / "labels.csv"
    lines = (
        f"Found {len(labels)} motifs.",
        f"Open {report_path}, write the names in {names_path}, and then run:",
        f"  sklearn-vnmf name-motifs {shlex.join(map(str, arguments))}",
    )
    print(*map(escape_text, lines), sep="\n")


def _list_groups(clips: list[Clip]) -> list[str]:
    """Return each recording's group, or else its name."""
    return [clip.metadata.get("group") or clip.name for clip in clips]
