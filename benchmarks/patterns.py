"""Speed and energy of VNMFPatterns against the thesis's algorithm and other libraries.

The sections "coding" and "learning" require sporco, tnmf and torchnmf.
"""

from functools import partial

import numpy as np
import other_libraries
import reference
from common import make_parser, measure_time, print_header, print_row

from sklearn_vnmf import FigureCrop, GradientAmplitude, OpticalFlowVNMF, VNMFPatterns
from sklearn_vnmf.datasets import load_video_folder
from sklearn_vnmf.decomposition.energy_terms import split_signs

# Each is (n_patterns, pattern_size, crop_size).
PROBLEM_SIZES = [(16, 8, 128), (16, 24, 128), (64, 16, 128), (16, 16, (480, 640))]
SPEED_COLUMNS = "Fit, s", "Speed-up", "Coding, ms per frame", "Speed-up"


def sample_fields(paths, input_type, crop_size=128, n_train=32, n_test=8):
    """Return training and test frames from different clips, each clip scaled to a maximum of 1."""
    sampled_paths = np.random.default_rng(0).choice(paths, 12, replace=False)
    stage = OpticalFlowVNMF() if input_type == "flow" else GradientAmplitude()
    clips = stage.fit_transform(FigureCrop(crop_size).fit_transform(sampled_paths))[:, 0]
    fields = np.array(
        [clip[np.linspace(0.3 * len(clip), 0.7 * len(clip), 4).astype(int)] for clip in clips]
    )
    fields /= np.abs(fields).max((1, 2, 3, 4), keepdims=True)
    fields = split_signs(fields) if input_type == "flow" else fields
    train, test = (np.concatenate(subset.swapaxes(0, 1)) for subset in np.split(fields, [8]))
    return train[:n_train], test[:n_test]


def make_model(n_patterns=16, pattern_size=16, **parameters):
    fixed = {"response": "sparse", "normalize": None, "signs": "none", "random_state": 0}
    return VNMFPatterns(n_patterns, pattern_size, **fixed, **parameters)


def encode_fields(model, fields):
    return np.asarray(model.transform([fields])[0, 0])


def compare_with_reference(train, test, n_patterns, pattern_size, n_iter=300):
    """Return ``SPEED_COLUMNS`` and the energy ratio.

    The reference's times are extrapolated from ``n_iter`` to 300 iterations.
    """
    model, fit_seconds = measure_time(make_model(n_patterns, pattern_size).fit, [train], repeat=2)
    activations, coding_seconds = measure_time(encode_fields, model, test, repeat=3)
    (reference_patterns, _), reference_fit_seconds = measure_time(
        reference.run_updates, train, None, n_iter, n_patterns=n_patterns, pattern_size=pattern_size
    )
    (_, reference_activations), reference_coding_seconds = measure_time(
        reference.run_updates, test, reference_patterns, n_iter // 2
    )
    energy = reference.compute_energy(test, model.components_, activations)
    reference_energy = reference.compute_energy(test, reference_patterns, reference_activations)
    scale = 300 / n_iter
    return (
        fit_seconds,
        round(scale * reference_fit_seconds / fit_seconds),
        1000 * coding_seconds / len(test),
        round(scale * reference_coding_seconds / coding_seconds),
        energy / reference_energy,
    )


def report_reference(paths):
    print_header("Input", *SPEED_COLUMNS, "Energy ratio")
    for input_type in "flow", "gradients":
        print_row(input_type, *compare_with_reference(*sample_fields(paths, input_type), 16, 16))


def report_problem_sizes(paths):
    print_header("Flow: patterns and frame size", *SPEED_COLUMNS)
    for n_patterns, pattern_size, crop_size in PROBLEM_SIZES:
        train, test = sample_fields(paths, "flow", crop_size, n_test=4)
        results = compare_with_reference(train, test, n_patterns, pattern_size, n_iter=6)
        print_row(f"{n_patterns} of {pattern_size} x {pattern_size} on {crop_size}", *results[:4])


def measure_time_to_target(solve, compute_energy, target_energy, timeout):
    """Double ``n_iter`` until ``solve(n_iter)`` reaches ``target_energy`` or exceeds ``timeout``.

    Returns the time, interpolated between the last two runs, and the energy relative to the target.
    """
    n_iter, previous_energy, previous_seconds = 2, None, None
    while True:
        result, seconds = measure_time(solve, n_iter)
        energy = compute_energy(result)
        if energy <= target_energy and previous_energy is not None:
            energies, times = (energy, previous_energy), (seconds, previous_seconds)
            return np.interp(target_energy, energies, times), 1.0
        if energy <= target_energy or seconds > timeout:
            return seconds, energy / target_energy
        n_iter, previous_energy, previous_seconds = 2 * n_iter, energy, seconds


def report_coding_libraries(paths):
    print_header("Coding, λp = 0", "Library", "Relative energy", "Relative time")
    for input_type in "flow", "gradients":
        train, test = sample_fields(paths, input_type, n_test=4)
        model = make_model(inhibition=0).fit([train])
        activations, seconds = measure_time(encode_fields, model, test, repeat=3)
        compute_energy = partial(reference.compute_energy, test, model.components_, inhibition=0)
        target_energy = compute_energy(activations)
        for name, encode in other_libraries.ENCODERS.items():
            if name == "tnmf" and input_type == "flow":  # Not comparable on several channels.
                continue
            solve = partial(encode, test, model.components_)
            library_seconds, energy_ratio = measure_time_to_target(
                solve, compute_energy, target_energy, timeout=150 * seconds
            )
            print_row(input_type, name, energy_ratio, round(library_seconds / seconds))


def report_learning_libraries(paths):
    print_header("Learning, λp = 0", "Relative energy", "Relative time")
    train, test = sample_fields(paths, "gradients")

    def compute_energy(patterns):
        encoder = make_model(inhibition=0, init=patterns, max_iter=0).fit([train[:1]])
        return reference.compute_energy(test, patterns, encode_fields(encoder, test), inhibition=0)

    model, seconds = measure_time(make_model(inhibition=0).fit, [train], repeat=2)
    target_energy = compute_energy(model.components_)
    for name, learn in other_libraries.LEARNERS.items():
        library_seconds, energy_ratio = measure_time_to_target(
            partial(learn, train, 16, 16), compute_energy, target_energy, timeout=60 * seconds
        )
        print_row(name, energy_ratio, round(library_seconds / seconds))


SECTIONS = {
    "reference": report_reference,
    "shapes": report_problem_sizes,
    "coding": report_coding_libraries,
    "learning": report_learning_libraries,
}

if __name__ == "__main__":
    cli = make_parser(__doc__, SECTIONS)
    cli.add_argument("directory", help="a directory with a subdirectory of clips per class")
    args = cli.parse_args()
    for section in args.only:
        SECTIONS[section](load_video_folder(args.directory)[0])
