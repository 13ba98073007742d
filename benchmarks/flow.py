"""Error and speed of each flow preset and a baseline. Requires opencv-contrib-python-headless."""

from functools import partial

import cv2
import numpy as np
from common import make_parser, measure_time, print_header, print_row
from flow_cases import (
    CAMERA_SCENARIOS,
    HARD_SCENARIOS,
    compute_endpoint_error,
    load_cases,
    make_camera_cases,
    make_hard_cases,
)
from skimage.registration import optical_flow_tvl1

from sklearn_vnmf import OpticalFlowVNMF

DIS = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
DEEP_FLOW = cv2.optflow.createOptFlow_DeepFlow()
BASELINES = {
    "fast": ("OpenCV DIS, medium", lambda a, b: DIS.calc(a, b, None)),
    "balanced": ("scikit-image TV-L1", lambda a, b: np.stack(optical_flow_tvl1(a, b)[::-1], -1)),
    "accurate": ("OpenCV DeepFlow", lambda a, b: DEEP_FLOW.calc(a, b, None)),
}
FRAME_COUNTS = {(60, 80): 30, (128, 128): 30, (1080, 1920): 2}  # By frame shape.


def iter_methods():
    """Yield each method's name, and its function from a clip to the flow of all frame pairs."""
    for preset, (name, solve) in BASELINES.items():
        model = OpticalFlowVNMF(preset)
        yield f'`"{preset}"`', lambda clip, model=model: model.transform([clip])[0, 0][:-1]
        yield name, lambda clip, solve=solve: list(map(solve, clip[:-1], clip[1:], strict=True))


def evaluate_method(method, cases, repeat=1):
    """Return the mean endpoint error and the mean milliseconds per pair."""
    results = []
    for pair, true_flow in cases:
        flows, seconds = measure_time(method, pair, repeat=repeat)
        results.append((compute_endpoint_error(flows[0], true_flow), 1000 * seconds))
    return np.mean(results, 0)


def report_accuracy(cases):
    print_header("Method", "Endpoint error", "ms per pair")
    for name, method in iter_methods():
        print_row(name, *evaluate_method(method, cases, repeat=2))


def report_scenarios(scenarios, make_cases, middlebury_cases):
    images = [pair[0] for pair, _ in middlebury_cases]
    case_sets = [
        [case for seed in (1, 2, 3) for case in make_cases(scenario, images, seed)]
        for scenario in scenarios
    ]
    print_header("Method", *scenarios)
    for name, method in iter_methods():
        print_row(name, *(evaluate_method(method, cases)[0] for cases in case_sets))


def measure_ms_per_pair(method, clip):
    _, seconds = measure_time(method, clip, repeat=3 if len(clip) > 2 else 1)
    return 1000 * seconds / (len(clip) - 1)


def report_frame_sizes(cases):
    print_header("ms per pair", *(f"{height} x {width}" for height, width in FRAME_COUNTS))
    pair, _ = cases[-1]
    clips = []
    for shape, n_frames in FRAME_COUNTS.items():
        resized = [cv2.resize(frame, shape[::-1], interpolation=cv2.INTER_AREA) for frame in pair]
        clips.append(np.array(resized * (n_frames // 2)))
    for name, method in iter_methods():
        print_row(name, *(measure_ms_per_pair(method, clip) for clip in clips))


SECTIONS = {
    "accuracy": report_accuracy,
    "hard": partial(report_scenarios, HARD_SCENARIOS, make_hard_cases),
    "camera": partial(report_scenarios, CAMERA_SCENARIOS, make_camera_cases),
    "sizes": report_frame_sizes,
}

if __name__ == "__main__":
    cli = make_parser(__doc__, SECTIONS)
    cli.add_argument("directory", help="subdirectories with two frame*.png and a .flo file")
    args = cli.parse_args()
    cv2.setNumThreads(1)
    for section in args.only:
        SECTIONS[section](load_cases(args.directory))
