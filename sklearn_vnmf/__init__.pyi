from . import datasets, metrics, plotting
from .base import Stage
from .classification.calibration import calibrate
from .classification.frame_classifier import FrameClassifier
from .classification.labelling import Answer, label_clips
from .classification.mirrored import Mirrored
from .classification.softmax import SoftmaxClassifier
from .clips.clip import Clip, read_video
from .clips.description import Description
from .clips.tracks import Tracks
from .decomposition.patch_patterns import PatchPatterns
from .decomposition.snnlds import SNNLDS
from .decomposition.sparse_nmf import SparseNMF
from .decomposition.vnmf import VNMFPatterns
from .features.complex_cells import ComplexCellPooling
from .features.kinematics import Kinematics
from .features.orientation_histogram import OrientationHistogram
from .features.posture import Posture
from .features.pretrained import PretrainedFeatures
from .features.space_time_patterns import SpaceTimePatterns
from .features.spatial_derivatives import GradientAmplitude, SpatialDerivatives
from .features.temporal_differences import TemporalDifferences
from .features.temporal_embedding import TemporalEmbedding
from .features.temporal_pooling import TemporalPooling
from .flow.optical_flow import OpticalFlowVNMF
from .inspection.attribution import explain
from .inspection.explanation import Explanation
from .io.labelled_video import write_labelled_video
from .io.motif_names import name_motifs
from .persistence.model_files import load_model, save_model
from .pipeline import make_motif_segmenter, make_segmenter, make_two_stream
from .preprocessing.arena_crop import ArenaCrop
from .preprocessing.figure_crop import FigureCrop
from .preprocessing.frame_function import FrameFunction
from .segmentation.bout_classifier import BoutClassifier
from .segmentation.motif_clustering import MotifClustering
from .segmentation.sliding_window import label_timeline
from .segmentation.stream_pca import StreamPCA
from .suggestions import suggest_segments
from .timelines.segments import UNSCORED, Segment
from .tracking.subject_tracks import track_subjects

__version__: str
__all__ = [
    "SNNLDS",
    "UNSCORED",
    "Answer",
    "ArenaCrop",
    "BoutClassifier",
    "Clip",
    "ComplexCellPooling",
    "Description",
    "Explanation",
    "FigureCrop",
    "FrameClassifier",
    "FrameFunction",
    "GradientAmplitude",
    "Kinematics",
    "Mirrored",
    "MotifClustering",
    "OpticalFlowVNMF",
    "OrientationHistogram",
    "PatchPatterns",
    "Posture",
    "PretrainedFeatures",
    "Segment",
    "SoftmaxClassifier",
    "SpaceTimePatterns",
    "SparseNMF",
    "SpatialDerivatives",
    "Stage",
    "StreamPCA",
    "TemporalDifferences",
    "TemporalEmbedding",
    "TemporalPooling",
    "Tracks",
    "VNMFPatterns",
    "calibrate",
    "datasets",
    "explain",
    "label_clips",
    "label_timeline",
    "load_model",
    "make_motif_segmenter",
    "make_segmenter",
    "make_two_stream",
    "metrics",
    "name_motifs",
    "plotting",
    "read_video",
    "save_model",
    "suggest_segments",
    "track_subjects",
    "write_labelled_video",
]
