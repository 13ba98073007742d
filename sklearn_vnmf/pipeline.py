"""Factories of the default pipelines."""

from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.svm import SVC

from .decomposition.snnlds import SNNLDS
from .decomposition.vnmf import VNMFPatterns
from .features.complex_cells import ComplexCellPooling
from .features.kinematics import Kinematics
from .features.posture import Posture
from .features.pretrained import PretrainedFeatures
from .features.space_time_patterns import SpaceTimePatterns
from .features.spatial_derivatives import SpatialDerivatives
from .features.temporal_differences import TemporalDifferences
from .features.temporal_embedding import TemporalEmbedding
from .features.temporal_pooling import TemporalPooling
from .flow.optical_flow import PIPELINE_PRESET, OpticalFlowVNMF
from .preprocessing.arena_crop import ArenaCrop
from .preprocessing.figure_crop import FigureCrop
from .segmentation.bout_classifier import BoutClassifier
from .segmentation.motif_clustering import MotifClustering
from .segmentation.stream_pca import StreamPCA

_FPS = 25
_NETWORK_FPS = 2.5
_SVC_TOLERANCE = 1e-8  # So that a model file can rebuild the SVC from its support vectors.


def make_two_stream(
    *,
    network: Any = None,
    dynamics: bool = False,
    memory: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
) -> Pipeline:
    """Build the default pipeline that classifies clips.

    Its steps are ``crop``, ``streams``, ``time`` and ``svc``. The streams are ``motion`` (optical
    flow), ``boundaries`` (the spatial derivatives of the flow), ``form`` (image gradients) and
    ``change`` (frame differences). Each has the steps ``front``, ``patterns`` and ``pool``. The
    ``patterns`` of ``time`` are a second layer over all streams, :class:`SpaceTimePatterns`. Use
    ``set_params`` to change any of them.

    Parameters
    ----------
    network : str or path, default=None
        A Hugging Face model name or a directory, such as ``"microsoft/xclip-base-patch32"``. It
        adds the stream ``network``, a :class:`PretrainedFeatures` of both the crop and the whole
        frame, and requires the extra ``pretrained``.
    dynamics : bool, default=False
        Whether to add :class:`SNNLDS` after the streams, as the step ``dynamics``. ``time`` is then
        :class:`TemporalPooling` instead of :class:`TemporalEmbedding`.
    memory : str or joblib.Memory, default=None
        The cache directory of the stages, so that decoding, cropping and flow run once per clip
        across all folds and candidates.
    n_jobs : int, default=None
        The number of workers: processes for files, threads for arrays. The results do not depend
        on it.
    random_state : int, RandomState instance or None, default=None
        The seed of pattern learning.
    verbose : bool, default=False
        Whether to show progress bars.

    Returns
    -------
    Pipeline
        Not fitted.

    See Also
    --------
    calibrate : Fits it with calibrated confidences.
    explain : Occlusion attribution of a prediction.

    References
    ----------
    T. Guthier, *Visual Motion Processing*, VDI Verlag, 2016, chapters 5 and 6.

    Examples
    --------
    >>> from sklearn_vnmf import make_two_stream
    >>> from sklearn_vnmf.datasets import make_actions
    >>> clips, y, _ = make_actions(4, actions=["walk", "box"], n_frames=20)
    >>> make_two_stream(random_state=0).fit(clips[:6], y[:6]).predict(clips[6:]).tolist()
    ['walk', 'box']
    """
    common: dict[str, Any] = {"memory": memory, "n_jobs": n_jobs}
    streams = make_streams(_FPS, random_state=random_state, verbose=verbose, **common)
    if network is not None:
        if dynamics:
            raise ValueError(
                "network must be None with dynamics=True, since its features may be negative."
            )
        pretrained = PretrainedFeatures(network, view="both", memory=memory, verbose=verbose)
        streams.transformer_list.append(("network", pretrained))
    embedding = TemporalEmbedding(patterns=SpaceTimePatterns(), needs_grid=True, **common)
    final_steps: list[tuple[str, Any]] = [("time", embedding)]
    if dynamics:
        final_steps = [("dynamics", SNNLDS(random_state=random_state)), ("time", TemporalPooling())]
    gamma = "scale" if dynamics else 0.5
    crop = FigureCrop(64, fps=_FPS, verbose=verbose, **common)
    return Pipeline(
        [
            ("crop", crop),
            ("streams", streams),
            *final_steps,
            ("svc", SVC(C=30, gamma=gamma, class_weight="balanced", tol=_SVC_TOLERANCE)),
        ]
    )


def make_streams(
    fps: float, *, memory: Any, n_jobs: int | None, random_state: Any, verbose: bool
) -> FeatureUnion:
    """Build the default streams, for crops of 64 by 64 pixels.

    Their sizes and weights were fitted to the sets in docs/accuracy.md.
    """
    common: dict[str, Any] = {"memory": memory, "n_jobs": n_jobs}

    def make_flow() -> OpticalFlowVNMF:
        return OpticalFlowVNMF(PIPELINE_PRESET, fps=fps, needs_track=True, memory=memory)

    def make_stream(front: Any, **options: Any) -> Pipeline:
        patterns = VNMFPatterns(
            response="competitive",
            mirror=True,
            random_state=random_state,
            memory=memory,
            n_jobs=None if memory is None else n_jobs,  # Without a cache, results are lazy.
            **options,
        )
        pool = ComplexCellPooling(
            threshold=0.0,
            relative_threshold=0.0,
            normalize="clip",
            max_frames=40,
            verbose=verbose,
            **common,
        )
        return Pipeline([("front", front), ("patterns", patterns), ("pool", pool)])

    boundaries = Pipeline([("flow", make_flow()), ("derivatives", SpatialDerivatives())])
    streams = {
        "motion": make_stream(make_flow(), n_components=16, pattern_size=7, binning=4),
        "boundaries": make_stream(boundaries, n_components=16, pattern_size=3, binning=2),
        "form": make_stream(
            SpatialDerivatives(), n_components=16, pattern_size=3, binning=2, normalize="frame"
        ),
        "change": make_stream(TemporalDifferences(), n_components=32, pattern_size=3, binning=2),
    }
    weights = {"boundaries": 2.0, "form": 2.0, "change": 3.0}
    return FeatureUnion(list(streams.items()), transformer_weights=weights)


def make_segmenter(
    *,
    network: Any = None,
    fps: float = 10,
    memory: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
) -> Pipeline:
    """Build the default pipeline that segments recordings into labelled bouts.

    X is a list of recordings; y and the predictions have a timeline for each. The steps are
    ``crop`` (:class:`ArenaCrop`), ``features`` and ``bouts`` (:class:`BoutClassifier`). The
    features are ``posture`` (:class:`Posture`), ``patterns``, which is the streams of
    :func:`make_two_stream` inside :class:`StreamPCA`, and ``kinematics`` (:class:`Kinematics`). Use
    ``set_params`` to change any of them. ``transformer_weights`` are ignored, since the last step
    learns the weight of each stream.

    Parameters
    ----------
    network : str or path, default=None
        The ``model`` of :class:`PretrainedFeatures`, such as ``"facebook/dinov2-small"``. It adds
        the features ``network``, at 2.5 frames per second.
    fps : float, default=10
        The frame rate of the analysis. Raise it for bouts shorter than a third of a second.
    memory : str or joblib.Memory, default=None
        The cache directory of the stages, so that folds and candidates share the work on a
        recording.
    n_jobs : int, default=None
        The number of workers: processes for files, threads for arrays. The results do not depend
        on it.
    random_state : int, RandomState instance or None, default=None
        The seed of pattern learning.
    verbose : bool, default=False
        Whether to show progress bars.

    Returns
    -------
    Pipeline
        Not fitted. Its ``score`` is the mean of the frame accuracy and the bout F1.

    See Also
    --------
    sklearn_vnmf.datasets.load_recordings : Returns X, y and groups from an annotation file.
    sklearn_vnmf.metrics.make_scorers : Other scores for hyperparameter searches.
    label_timeline : Labels a recording with a model that was trained on clips.

    Examples
    --------
    >>> from sklearn_vnmf import make_segmenter
    >>> from sklearn_vnmf.datasets import make_recordings
    >>> X, y, _ = make_recordings(4, actions=["walk", "crouch"], seconds=15)
    >>> timeline = make_segmenter(random_state=0).fit(X[:3], y[:3]).predict(X[3:])[0]
    >>> [bout.label for bout in timeline if bout.label] == [bout.label for bout in y[3]]
    True
    """
    common = {"memory": memory, "n_jobs": n_jobs, "verbose": verbose}
    streams = make_streams(fps, memory=None, n_jobs=None, random_state=random_state, verbose=False)
    for _, stream in streams.transformer_list:
        stream.set_params(pool__normalize=False, pool__max_frames=None)
    streams.transformer_weights = None
    features: list[tuple[str, Any]] = [
        ("posture", Posture()),
        ("patterns", StreamPCA(streams, **common)),
        ("kinematics", Kinematics()),
    ]
    if network is not None:
        pretrained = PretrainedFeatures(network, fps=_NETWORK_FPS, memory=memory, verbose=verbose)
        features.append(("network", pretrained))
    return Pipeline(
        [
            ("crop", ArenaCrop(fps=fps, normalize=True, **common)),
            ("features", FeatureUnion(features)),
            ("bouts", BoutClassifier(n_jobs=n_jobs)),
        ]
    )


def make_motif_segmenter(
    n_motifs: int = 25,
    *,
    network: Any = None,
    fps: float = 10,
    memory: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
) -> Pipeline:
    """Build the default pipeline that segments recordings into motifs, without labels.

    X is a list of recordings, there is no y, and the predictions have a timeline for each
    recording. The steps are the ``crop`` and the ``features`` of :func:`make_segmenter`, without
    the subject's position and direction in the image, and ``motifs`` (:class:`MotifClustering`).

    Parameters
    ----------
    n_motifs : int, default=25
        The number of motifs. Ask for more than there are behaviours, and merge them afterwards.
    network, fps, memory, n_jobs, verbose
        As in :func:`make_segmenter`, whose cache it shares.
    random_state : int, RandomState instance or None, default=None
        The seed of pattern learning and of the clustering.

    Returns
    -------
    Pipeline
        Not fitted.

    See Also
    --------
    name_motifs : Turns its timelines into annotations.

    Examples
    --------
    >>> from sklearn_vnmf import make_motif_segmenter
    >>> from sklearn_vnmf.datasets import make_recordings
    >>> X, _, _ = make_recordings(2, actions=["walk", "crouch"], seconds=15)
    >>> timelines = make_motif_segmenter(3, random_state=0).fit_predict(X)
    >>> sorted({bout.label for timeline in timelines for bout in timeline if bout.label})
    ['motif 01', 'motif 02', 'motif 03']
    """
    segmenter = make_segmenter(
        network=network,
        fps=fps,
        memory=memory,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    return convert_to_motif_segmenter(segmenter, n_motifs, random_state)


def convert_to_motif_segmenter(segmenter: Pipeline, n_motifs: int, random_state: Any) -> Pipeline:
    """Return a motif segmenter that takes over the steps of an unfitted ``make_segmenter``."""
    segmenter.set_params(features__posture__oriented=False)
    motifs = MotifClustering(n_motifs, random_state=random_state)
    return Pipeline([*segmenter.steps[:-1], ("motifs", motifs)])
