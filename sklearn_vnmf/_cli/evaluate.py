"""The evaluate command."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np

from .._utils import progress
from .._utils.atomic_write import check_output_path, write_bytes_atomically
from .._utils.text import format_list
from ..classification.calibration import calibrate
from ..classification.labelling import label_clips
from ..datasets import write_table
from ..datasets._clip_dataset import ClipDataset
from ..datasets._recording_dataset import RecordingDataset
from ..io.table_writer import TABLE_SUFFIXES
from ..model_selection.cross_fitting import CrossFitter, Fold, take_rows
from ..model_selection.splitting import Folds, filter_trainable_folds, make_folds, make_group_folds
from . import methods, recording_report, report, scores, sources
from .annotation_check import check_unannotated_time
from .backend import select_backend
from .fold_description import (
    describe_folds,
    describe_leaked_subjects,
    get_fold_numbers,
    get_locations,
)
from .fold_warnings import collect_warnings
from .formatting import Block, blocks_to_text, round_row
from .messages import print_message
from .models import open_default_model
from .outputs import Output
from .recording_scores import RecordingScores


def run_command(options: Namespace) -> None:
    """Cross-validate, print the scores, and write the requested files."""
    outputs = []
    if options.report:
        outputs.append(Output("--report", options.report, is_replaceable=report.is_report_file))
    if options.predictions:
        outputs.append(Output("--predictions", options.predictions, TABLE_SUFFIXES))
    dataset = sources.load_dataset(options, outputs)
    for_recordings = isinstance(dataset, RecordingDataset)
    with select_backend(dataset.clips), open_default_model(options, for_recordings) as model:
        if isinstance(dataset, RecordingDataset):
            _evaluate_recordings(model, dataset, options)
        else:
            _evaluate_clips(model, dataset, options)


def _fit_folds(
    fitter: CrossFitter, folds: Folds, predict_fold: Callable[[Fold], None], options: Namespace
) -> None:
    with progress.report_progress("Evaluating", fitter.count_work_units(folds), not options.quiet):
        fitter.fit_folds(folds, predict_fold)


def _write_report(
    options: Namespace, dataset: ClipDataset | RecordingDataset, blocks: list[Block], *sections: str
) -> None:
    tables = report.blocks_to_html([dataset.format_summary().splitlines(), *blocks])
    page = report.render_page(tables, *sections)
    check_output_path(options.report, options.overwrite, report.is_report_file)
    write_bytes_atomically(options.report, page.encode(errors="replace"))


def _evaluate_clips(model: Any, dataset: ClipDataset, options: Namespace) -> None:
    y, groups = dataset.y, dataset.groups
    folds = filter_trainable_folds(make_folds(y, groups, options.n_folds), y, require_all=True)
    predicted, confidences = np.empty_like(y), np.full(len(y), np.nan)
    error_sections: dict[int, str] = {}
    patterns: list[str] = []

    def predict_fold(fold: Fold) -> None:
        predicted[fold.test] = fold.final_steps[-1].predict(fold.X_test)
        if options.predictions:
            confidences[fold.test] = _compute_confidences(fold, y, groups)
        if options.report:
            if not patterns:
                patterns.append(report.render_pattern_examples(dataset, fold))
                patterns.append(report.render_patterns(fold.model))
            for row in np.flatnonzero(predicted[fold.test] != y[fold.test]).tolist():
                section = report.render_misclassification(dataset, fold, row, len(error_sections))
                error_sections[fold.test[row]] = section

    _fit_folds(CrossFitter(model, dataset.clips, y), folds, predict_fold, options)
    source = format_list(options.sources) or "simulated clips"
    heading = f"{source}: {len(y)} clips, {len(set(y))} classes, {describe_folds(folds, dataset)}"
    blocks = [[heading], *scores.summarize_clip_scores(y, predicted, groups)]
    print(blocks_to_text([*blocks, *scores.tabulate_confusion_matrix(y, predicted)]))
    if options.predictions:
        columns = {"group": groups, "fold": get_fold_numbers(folds), "label": y}
        columns |= {"predicted": predicted, "confidence": confidences.round(3)}
        locations = get_locations(dataset)
        present_columns = {name: values for name, values in columns.items() if values is not None}
        rows = [
            location | dict(zip(present_columns, cells, strict=True))
            for location, *cells in zip(locations, *present_columns.values(), strict=True)
        ]
        write_table(options.predictions, rows, options.overwrite)
    if options.report:
        errors = report.render_misclassifications(
            [error_sections[index] for index in sorted(error_sections)]
        )
        confusion = report.render_confusion_matrix(y, predicted)
        _write_report(
            options,
            dataset,
            blocks,
            confusion,
            *patterns,
            errors,
            methods.render_parameters(model, options),
        )


def _compute_confidences(fold: Fold, y: np.ndarray, groups: np.ndarray | None) -> list[float]:
    """Calibrate a fold's classifier on its training clips, and return the test confidences."""
    inner_groups = None if groups is None else groups[fold.train]
    if inner_groups is not None and len(set(inner_groups)) < 2:
        inner_groups = None
    X_train = take_rows(fold.features, fold.train)
    X_test = take_rows(fold.features, fold.test)
    with progress.report_progress("Calibrating", 1, verbose=False, independent=True):
        calibrated = calibrate(fold.final_steps, X_train, y[fold.train], inner_groups)
    return [prediction.confidence for prediction in label_clips(calibrated, X_test)]


def _evaluate_recordings(model: Any, dataset: RecordingDataset, options: Namespace) -> None:
    folds = make_group_folds(dataset.groups, options.n_folds)
    predicted: list[Any] = [None] * len(dataset.clips)
    fold_settings: list[methods.FoldSettings] = []
    is_checked = False

    def predict_fold(fold: Fold) -> None:
        nonlocal is_checked
        classifier = fold.final_steps[-1]
        is_checked = is_checked or check_unannotated_time(classifier, dataset, fold.train)
        fold_settings.append(methods.get_fold_settings(fold.model))
        for index, timeline in zip(fold.test, classifier.predict(fold.X_test), strict=True):
            predicted[index] = timeline

    fitter = CrossFitter(model, dataset.clips, dataset.timelines, dataset.groups)
    with collect_warnings() as warning_log:
        _fit_folds(fitter, folds, predict_fold, options)
    if unscored_summary := warning_log.summarize_unscored_time(len(predicted)):
        print_message("warning", unscored_summary)
    source = format_list(options.sources) or "simulated recordings"
    heading = f"{source}: {len(dataset.clips)} recordings, {describe_folds(folds, dataset)}"
    recording_scores = RecordingScores(dataset, predicted)
    blocks = [[heading, methods.describe_version(options)], *recording_scores.summarize_agreement()]
    details = *recording_scores.tabulate_confusion(), *recording_scores.tabulate_durations()
    print(blocks_to_text([*blocks, *details]))
    if options.predictions:
        results = zip(
            get_locations(dataset),
            dataset.groups,
            get_fold_numbers(folds),
            predicted,
            strict=True,
        )
        rows = [
            round_row({**location, "group": group, "fold": fold_number, **segment._asdict()})
            for location, group, fold_number, timeline in results
            for segment in timeline
            if segment.label is not None
        ]
        write_table(options.predictions, rows, options.overwrite)
    if options.report:
        notes = [f"Warning: {text}" for text in (*warning_log.messages, unscored_summary) if text]
        leakage = describe_leaked_subjects(folds, dataset)
        paragraph = methods.format_paragraph(
            model, fold_settings, recording_scores, options.random_state, leakage
        )
        _write_report(
            options,
            dataset,
            [*blocks, notes] if notes else blocks,
            recording_report.render_statistics(recording_scores),
            methods.render_paragraph(paragraph),
            methods.render_parameters(model, options),
            recording_report.render_ethograms(recording_scores),
        )
