"""Untuned baselines: HOG/HOF, DINOv2, X-CLIP and MediaPipe features, each with an SVC.

Each extractor maps a file to a list of feature vectors, without using sklearn_vnmf. All require
opencv-python-headless. dinov2 and xclip require torch and transformers, and download their weights.
pose and hand require mediapipe==0.10.14, which bundles its models, in a separate environment.
"""

from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from common import (
    DIRECTORY_HELP,
    make_folds,
    make_parser,
    measure_time,
    print_header,
    print_row,
    read_frames,
)
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC

MAX_SIDE = 128  # HOG/HOF resizes larger frames to a square of this side length.
N_BINS = N_CELLS = 8
N_SEGMENTS = 3
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def resize_frames(frames, side, interpolation=cv2.INTER_AREA):
    size = side, side
    return np.array([cv2.resize(frame, size, interpolation=interpolation) for frame in frames])


def normalize_rows(features):
    return features / (np.linalg.norm(features, axis=-1, keepdims=True) + 1e-6)


def compute_segment_means(features):
    return [segment.mean(0) for segment in np.array_split(features, N_SEGMENTS)]


def pool_over_time(features):
    """Concatenate the mean of ``features`` (T, D) and its mean in each of ``N_SEGMENTS`` parts."""
    return np.concatenate([features.mean(0), *compute_segment_means(features)])


def compute_block_histograms(vectors):
    """Map ``vectors`` (T, H, W, 2) to orientation histograms (T, D) of 7 x 7 overlapping blocks."""
    dx, dy = vectors[..., 0], vectors[..., 1]
    bin_indices = np.round(np.arctan2(dy, dx) / (2 * np.pi / N_BINS)).astype(int) % N_BINS
    one_hot = bin_indices[..., None] == np.arange(N_BINS)
    cells = np.hypot(dx, dy)[..., None] * one_hot
    for axis in 1, 2:
        starts = np.arange(N_CELLS) * vectors.shape[axis] // N_CELLS
        cells = np.add.reduceat(cells, starts, axis)
    vertical_sums = cells[:, :-1] + cells[:, 1:]
    blocks = vertical_sums[:, :, :-1] + vertical_sums[:, :, 1:]
    return normalize_rows(np.sqrt(blocks).reshape(len(blocks), -1))


def compute_frame_hoghof(frames, step):
    """Return HOF (of DIS flow) and HOG for every ``step``-th grey frame that has a successor."""
    if max(frames.shape[1:]) > MAX_SIDE:
        frames = resize_frames(frames, MAX_SIDE)
    first, second = frames[:-1:step], frames[1::step]
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = np.array([dis.calc(*pair, None) for pair in zip(first, second, strict=True)])
    dy, dx = np.gradient(first.astype(np.float32), axis=(1, 2))
    return compute_block_histograms(flow), compute_block_histograms(np.stack([dx, dy], -1))


def extract_hoghof(path, read=read_frames):
    """Return HOF and HOG, pooled over about 24 frames."""
    frames = read(path, "gray")
    step = max(len(frames) // 24, 1)
    return [pool_over_time(features) for features in compute_frame_hoghof(frames, step)]


def extract_recording_hoghof(path, fps=10):
    """Return HOF and HOG of ``fps`` pairs of consecutive frames per second, computed in chunks."""
    frames, chunks = [], []
    with av.open(str(path)) as container:
        step = max(round(container.streams.video[0].average_rate / fps), 1)
        previous = None
        for index, frame in enumerate(container.decode(video=0)):
            if index % step > 1:
                continue
            image = frame.to_ndarray(format="gray")
            image = resize_frames([image], MAX_SIDE)[0] if max(image.shape) > MAX_SIDE else image
            if previous is not None and (index - 1) % step == 0:
                frames += [previous, image]
            previous = image
            if len(frames) == 48:
                chunks.append(np.hstack(compute_frame_hoghof(np.array(frames), 2)))
                frames = []
    if frames:
        chunks.append(np.hstack(compute_frame_hoghof(np.array(frames), 2)))
    return np.concatenate(chunks)


@cache
def load_network(name):
    from transformers import AutoModel

    return AutoModel.from_pretrained(name).eval().requires_grad_(False)


def frames_to_tensor(frames):
    import torch

    standardized = (frames / 255 - IMAGENET_MEAN) / IMAGENET_STD
    return torch.from_numpy(standardized.astype(np.float32)).permute(0, 3, 1, 2)


def extract_dinov2(path):
    """Return the class token and mean patch token of DINOv2 (small), for 9 frames of 154 x 154."""
    frames = read_frames(path, "rgb24")
    indices = np.linspace(0, len(frames) - 1, 9).round().astype(int)
    pixels = frames_to_tensor(resize_frames(frames[indices], 154))
    tokens = load_network("facebook/dinov2-small")(pixels).last_hidden_state.numpy()
    class_token, patch_mean = tokens[:, 0], tokens[:, 1:].mean(1)
    return [pool_over_time(normalize_rows(features)) for features in (class_token, patch_mean)]


def extract_xclip(path):
    """Return the video and frame embeddings of X-CLIP (trained on Kinetics-400), for 8 frames."""
    frames = read_frames(path, "rgb24")
    indices = (2 * np.arange(8) + 1) * len(frames) // 16
    interpolation = cv2.INTER_AREA if min(frames.shape[1:3]) > 224 else cv2.INTER_CUBIC
    model = load_network("microsoft/xclip-base-patch32")
    pixels = frames_to_tensor(resize_frames(frames[indices], 224, interpolation))
    frame_embeddings = model.vision_model(pixel_values=pixels)[1]
    video_embedding = model.mit(model.visual_projection(frame_embeddings)[None])[1][0]
    pooled_frames = pool_over_time(normalize_rows(frame_embeddings.numpy()))
    return [normalize_rows(video_embedding.numpy()), pooled_frames]


def track_landmarks(path, detect, n_points):
    """Return (n_frames, n_points, 2) in pixels, for those of 24 frames that have a detection."""
    frames = read_frames(path, "rgb24")
    height, width = frames.shape[1:3]
    tracks = []
    for index in np.unique(np.linspace(0, len(frames) - 1, 24).astype(int)):
        if detection := detect(np.ascontiguousarray(frames[index])):
            tracks.append([(point.x * width, point.y * height) for point in detection.landmark])
    return np.array(tracks) if len(tracks) >= N_SEGMENTS else np.zeros((N_SEGMENTS, n_points, 2))


def describe_landmarks(points, origin, scale_vectors):
    """Return posture and motion features, in units of the median length of ``scale_vectors``."""
    scale = np.median(np.linalg.norm(scale_vectors, axis=-1)) + 1e-6
    features = ((points - origin[:, None]) / scale).reshape(len(points), -1)
    speed = np.abs(np.diff(features, axis=0)).mean(0)
    posture = np.concatenate(compute_segment_means(features))
    return [posture, np.concatenate([features.std(0), speed])]


def extract_pose(path):
    """Describe MediaPipe's nose, arm and hand landmarks, relative to the shoulders."""
    from mediapipe.python.solutions.pose import Pose

    with Pose(min_detection_confidence=0.3) as model:
        points = track_landmarks(path, lambda frame: model.process(frame).pose_landmarks, 33)
    left, right = points[:, 11], points[:, 12]
    upper_body = points[:, [0, *range(11, 23)]]
    return describe_landmarks(upper_body, (left + right) / 2, left - right)


def extract_hand(path):
    """Describe MediaPipe's landmarks of one hand, relative to the wrist."""
    from mediapipe.python.solutions.hands import Hands

    def detect_hand(frame):
        hands = model.process(frame).multi_hand_landmarks
        return hands[0] if hands else None

    with Hands(max_num_hands=1, min_detection_confidence=0.3) as model:
        points = track_landmarks(path, detect_hand, 21)
    wrist, middle_knuckle = points[:, 0], points[:, 9]
    return describe_landmarks(points, wrist, wrist - middle_knuckle)


EXTRACTORS = {
    "hoghof": extract_hoghof,
    "dinov2": extract_dinov2,
    "xclip": extract_xclip,
    "pose": extract_pose,
    "hand": extract_hand,
}


def stack_descriptors(name, descriptors):
    """Concatenate each clip's vectors. Landmark features are scaled to a total variance of 1."""
    blocks = [np.array(block) for block in zip(*descriptors, strict=True)]
    if name in ("pose", "hand"):
        blocks = [block / np.sqrt(block.var(0).sum()) for block in blocks]
    return np.hstack(blocks)


def cross_validate_svc(X, y, folds):
    """Return the accuracy of an RBF SVC whose gamma is 1 over the mean squared distance."""
    distances = euclidean_distances(X, squared=True)
    kernel = np.exp(-distances / distances.mean())
    predicted = cross_val_predict(SVC(C=30, kernel="precomputed"), kernel, y, cv=folds)
    return np.mean(predicted == y)


if __name__ == "__main__":
    cli = make_parser(__doc__)
    cli.add_argument("name", choices=EXTRACTORS)
    cli.add_argument("directories", nargs="+", type=Path, help=DIRECTORY_HELP)
    args = cli.parse_args()
    cv2.setNumThreads(1)
    print_header(args.name, "Accuracy", "CPU s per clip")
    for directory in args.directories:
        paths = sorted(directory.glob("*/*"))
        y = np.array([path.parent.name for path in paths])
        folds = make_folds(y, [path.stem.partition("_")[0] for path in paths])
        descriptors, seconds = measure_time(list, map(EXTRACTORS[args.name], paths))
        accuracy = cross_validate_svc(stack_descriptors(args.name, descriptors), y, folds)
        print_row(directory.name, accuracy, seconds / len(paths))
