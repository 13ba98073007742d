"""The train command."""

import sys
from argparse import Namespace

from .._utils import progress
from ..classification.calibration import calibrate
from ..datasets._recording_dataset import RecordingDataset
from ..model_selection.cross_fitting import CrossFitter
from ..persistence.model_files import is_model_file, save_model
from . import sources
from .annotation_check import check_unannotated_time
from .backend import select_backend
from .messages import escape_text
from .models import open_default_model, set_nested_parameters
from .outputs import Output


def run_command(options: Namespace) -> None:
    """Fit and calibrate a model on all data, and save it."""
    output = Output("--output", options.output, is_replaceable=is_model_file)
    dataset = sources.load_dataset(options, [output])
    verbose = not options.quiet
    for_recordings = isinstance(dataset, RecordingDataset)
    with select_backend(dataset.clips), open_default_model(options, for_recordings) as model:
        if isinstance(dataset, RecordingDataset):
            work = CrossFitter(model, dataset.clips, dataset.timelines).count_work_units(
                [], n_full_fits=1
            )
            with progress.report_progress("Training", work, verbose):
                fitted = model.fit(dataset.clips, dataset.timelines, bouts__groups=dataset.groups)
            check_unannotated_time(fitted[-1], dataset, range(len(dataset.clips)))
            label_noun, sample_noun = "behaviours", "recordings"
        else:
            if dataset.groups is None:
                print(sources.NO_GROUPS_MESSAGE.format("the confidences"), file=sys.stderr)
            fitted = calibrate(model, dataset.clips, dataset.y, dataset.groups, verbose=verbose)
            label_noun, sample_noun = "classes", "clips"
    set_nested_parameters(fitted, verbose=False, n_jobs=None)
    save_model(fitted, options.output, overwrite=options.overwrite)
    print(
        f"Saved {escape_text(options.output)}: {len(fitted.classes_)} {label_noun}, "
        f"learned from {len(dataset.clips)} {sample_noun}."
    )
