"""Generator of the files in ``format2``, which are never regenerated.

With version 0.2.0: ``python -m tests.saved.make_format2``
"""

import json
from pathlib import Path

import numpy as np

import sklearn_vnmf as sv
from tests.helpers import write_video
from tests.saved.scenes import make_scenes

SAVED = Path(__file__).parent
ACTIONS = ["box", "jump", "walk"]
CLIPS = [SAVED / f"{action}.mkv" for action in ACTIONS]
RECORDING = SAVED / "format2" / "recording.mkv"
FEW_PATTERNS = {
    f"streams__{name}__patterns__n_components": 4
    for name in ("motion", "boundaries", "form", "change")
}


def compute_outputs(classifier, segmenter):
    """Return the scores of plain clips and of difficult scenes, and the bouts of a recording."""
    bouts = segmenter.predict([RECORDING])[0]
    return {
        "scores": classifier.decision_function([*CLIPS, *make_scenes().values()]).round(3).tolist(),
        "labels": [bout.label for bout in bouts],
        "starts": [round(bout.start, 3) for bout in bouts],
        "confidences": [round(bout.confidence, 3) for bout in bouts],
    }


def main():
    assert sv.__version__ == "0.2.0"
    directory = SAVED / "format2"
    directory.mkdir(exist_ok=True)
    clips, y, _ = sv.datasets.make_actions(3, actions=ACTIONS, n_frames=24)
    classifier = sv.make_two_stream(random_state=0).set_params(**FEW_PATTERNS)
    classifier.set_params(time__n_slots=4, svc__decision_function_shape="ovo").fit(clips, y)
    recordings, timelines, _ = sv.datasets.make_recordings(4, actions=ACTIONS, seconds=20)
    segmenter = sv.make_segmenter(random_state=0).set_params(bouts__n_landmarks=20)
    segmenter["features"]["patterns"].set_params(n_components=6, **FEW_PATTERNS)
    segmenter.fit(recordings[:3], timelines[:3])
    write_video(RECORDING, np.asarray(recordings[3]), "libx264", fps=10)
    sv.save_model(classifier, directory / "classifier.vnmf")
    sv.save_model(segmenter, directory / "segmenter.vnmf")
    (directory / "answers.json").write_text(
        json.dumps(compute_outputs(classifier, segmenter)) + "\n"
    )


if __name__ == "__main__":
    main()
