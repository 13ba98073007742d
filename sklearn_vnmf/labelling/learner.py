"""The background work of a session: features, retraining, ranking and the learning curve."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from .._utils.parallel import count_workers
from ..pipeline import make_segmenter
from ..timelines.segments import Timeline
from . import features, learning_curve
from .features import FeatureBlock
from .labels import Interval
from .learning_curve import LabelledSample
from .recording import Recording
from .training import Trainer, TrainingResult
from .workers import Actor, make_worker_pool

_MAX_FEATURE_WORKERS = 4  # Each needs several hundred MB.
_RANKING_LENGTH = 12  # It supplies the suggestions until the next retraining has finished.
# The curve takes twelve fits, so it waits until the labels have grown by this factor, or stayed
# unchanged for this time.
_CURVE_GROWTH_FACTOR, _CURVE_DEBOUNCE_SECONDS = 1.15, 10.0
_CURVE_YIELD_TIMEOUT = 5.0  # Seconds for which each fit waits until the trainer is idle.


class Model(NamedTuple):
    """The result of a retraining on ``blocks`` and ``timelines``."""

    blocks: Sequence[FeatureBlock] = ()
    timelines: Sequence[Timeline] = ()
    result: TrainingResult = TrainingResult()
    version: int = 0


class Learner:
    """Keeps a model up to date with the labels. Its threads only wait for worker processes.

    The extractor is fitted on excerpts, so that a first model exists long before all features do.
    The features of each whole recording then replace those of its excerpts.

    Attributes
    ----------
    excerpts : list of Interval
        The time whose features are computed first.
    blocks : list of FeatureBlock
        The features so far.
    extractor : Pipeline
        All steps of the segmenter but the last. It is fitted once there are ``blocks``.
    model : Model
        The result of the last retraining.
    ranking : list of Interval or None
        The segments to label next, from the last retraining. None until there are ``blocks``.
    curve : list of CurvePoint
        Empty until enough segments are labelled.
    errors : list of str
        The failures of the background work.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        *,
        duration: float = 2.0,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.recordings, self.duration = recordings, duration
        self._memory, self._n_jobs, self._random_state = memory, n_jobs, random_state
        self.excerpts = features.select_excerpts(recordings)
        self.blocks: Sequence[FeatureBlock] = ()
        self.extractor: Pipeline = make_segmenter(random_state=random_state)[:-1]
        self.model = Model()
        self.ranking: list[Interval] | None = None
        self.curve: list[learning_curve.CurvePoint] = []
        self.errors: list[str] = []
        self.is_extracting, self.is_computing_curve = True, False
        self._timelines: Sequence[Timeline] = ()
        self._excluded: Sequence[Interval] = ()
        self._ranked_inputs: tuple[int, Sequence[Interval]] | None = None  # Version and exclusions.
        self._is_closed = self._has_trainer_stopped = False
        self._condition = threading.Condition()
        worker_count = min(count_workers(n_jobs), _MAX_FEATURE_WORKERS)
        self._feature_workers = make_worker_pool(worker_count, is_low_priority=True)
        self._trainer = Actor(Trainer)
        self._curve_worker = make_worker_pool(1, is_low_priority=True)

    @property
    def is_training(self) -> bool:
        """Whether ``model`` is older than the features or the labels."""
        is_current = self.model.blocks is self.blocks and self.model.timelines == self._timelines
        return bool(self.blocks) and not is_current and not self._has_trainer_stopped

    @property
    def is_ranking(self) -> bool:
        """Whether ``ranking`` is older than the features, the labels or the exclusions."""
        is_current = self._ranked_inputs == (self.model.version, self._excluded)
        has_work = self.is_training or (bool(self.blocks) and not is_current)
        return has_work and not self._has_trainer_stopped

    def start(self) -> None:
        """Start the background work. Call ``set_labels`` first."""
        tasks = [
            (self._extract_features, "Computing the features", {"is_extracting": False}),
            (self._retrain_continually, "Training", {"_has_trainer_stopped": True}),
            (self._update_curve_continually, "The learning curve", {"is_computing_curve": False}),
        ]
        for arguments in tasks:
            threading.Thread(target=self._run_task, args=arguments, daemon=True).start()

    def close(self) -> None:
        """Kill the worker processes."""
        self._publish(_is_closed=True)
        for workers in self._feature_workers, self._trainer, self._curve_worker:
            workers.kill_workers()

    def set_labels(self, timelines: Sequence[Timeline], excluded: Sequence[Interval]) -> None:
        """Retrain on ``timelines`` if they are new, and rank the segments outside ``excluded``."""
        self._publish(_timelines=timelines, _excluded=excluded)

    def wait_for_new_model(self, version: int, timeout: float) -> None:
        """Return once ``model`` has another version, or after ``timeout`` seconds."""
        self._wait_until(lambda: self.model.version != version, timeout)

    def wait_for_model(self) -> Model:
        """Return the model of the current labels and features."""
        if not self._wait_until(lambda: not self.is_training) or self._has_trainer_stopped:
            raise ValueError(
                "The training has stopped, so there is no model of the current labels."
            )
        return self.model

    def make_pipeline(self) -> Pipeline:
        """Return the segmenter of the last retraining."""
        classifier = self._trainer.call_method(Trainer.get_classifier)
        if classifier is None:
            raise ValueError("The labels have changed, and there is no model of them.")
        return Pipeline([*self.extractor.steps, ("bouts", classifier)])

    def _publish(self, **attributes: Any) -> None:
        with self._condition:
            vars(self).update(attributes)
            self._condition.notify_all()

    def _wait_until(self, predicate: Callable[[], bool], timeout: float | None = None) -> bool:
        """Return True once ``predicate`` holds, or False after ``timeout`` or ``close``."""
        with self._condition:
            is_woken = self._condition.wait_for(lambda: self._is_closed or predicate(), timeout)
            return is_woken and not self._is_closed

    def _run_task(self, task: Callable[[], None], title: str, final_state: dict[str, Any]) -> None:
        try:
            task()
        except Exception as error:  # Labelling continues, and the page shows the error.
            self.errors.append(f"{title} failed: {error}")
        self._publish(**final_state)

    def _extract_features(self) -> None:
        clips = []
        for index, start, end in self.excerpts:
            frames = self.recordings[index].find_frames(start, end)
            clips.append(self.recordings[index].clip.reopened(start=frames.start, stop=frames.stop))
        with self._feature_workers as workers:
            extractor, cells = workers.submit(
                features.fit_extractor, self.extractor, clips, self._memory, self._n_jobs
            ).result()
            blocks = list(map(FeatureBlock, self.excerpts, cells, strict=True))
            self._publish(extractor=extractor, blocks=blocks)
            pending = {}
            for index, recording in enumerate(self.recordings):
                if (interval := Interval(index, 0.0, recording.duration)) not in self.excerpts:
                    arguments = extractor, clips, recording.clip, self._memory
                    pending[workers.submit(features.extract_features, *arguments)] = interval
            for future in as_completed(pending):
                try:
                    block = FeatureBlock(pending[future], future.result())
                    self._publish(blocks=features.replace_blocks(self.blocks, [block]))
                except (ValueError, OSError) as error:  # One video does not stop the others.
                    self.errors.append(str(error))

    def _retrain_continually(self) -> None:
        edges = [recording.edges for recording in self.recordings]
        clips = [recording.clip for recording in self.recordings]
        groups = [clip.metadata.get("group") or clip.source for clip in clips]
        self._trainer.call_method(Trainer.set_recordings, edges, groups)
        while self._wait_until(lambda: self.is_ranking):
            if self.is_training:
                self._retrain_classifier()
            self._rank_segments()

    def _retrain_classifier(self) -> None:
        blocks = self.blocks
        sent_intervals = {block.interval for block in self.model.blocks}
        if new_blocks := [block for block in blocks if block.interval not in sent_intervals]:
            self._trainer.call_method(Trainer.add_blocks, new_blocks)
        timelines = self._timelines
        try:
            result = self._trainer.call_method(Trainer.train_classifier, timelines, self._n_jobs)
        except Exception as error:  # The next label may remove the cause.
            result = TrainingResult(notes=[f"No model could be trained: {error}"])
        self._publish(model=Model(blocks, timelines, result, self.model.version + 1))

    def _rank_segments(self) -> None:
        excluded = self._excluded
        options = _RANKING_LENGTH, self.duration, self._random_state
        ranking = self._trainer.call_method(
            Trainer.rank_segments, self._timelines, excluded, *options
        )
        self._publish(ranking=ranking, _ranked_inputs=(self.model.version, excluded))

    def _update_curve_continually(self) -> None:
        version, curve_seconds = 0, 0.0

        def has_new_model() -> bool:
            return self.model.version > version

        while self._wait_until(has_new_model):
            blocks, timelines, result, version = self.model
            spans = [learning_curve.list_reviewed_spans(block, timelines) for block in blocks]
            durations = [end - start for block_spans in spans for start, end in block_spans]
            has_grown = sum(durations) > _CURVE_GROWTH_FACTOR * curve_seconds
            if result.predictions is None or len(durations) < learning_curve.MIN_SAMPLE_COUNT:
                self.curve, curve_seconds = [], 0.0
            elif has_grown or not self._wait_until(has_new_model, _CURVE_DEBOUNCE_SECONDS):
                self.is_computing_curve = True
                samples = learning_curve.list_labelled_samples(blocks, timelines)
                self.curve = learning_curve.compute_learning_curve(samples, self._score_when_idle)
                self.is_computing_curve, curve_seconds = False, sum(durations)

    def _score_when_idle(
        self, training_samples: Sequence[LabelledSample], test_samples: Sequence[LabelledSample]
    ) -> list[float]:
        self._wait_until(lambda: not self.is_ranking, _CURVE_YIELD_TIMEOUT)
        score = learning_curve.score_held_out_samples
        return self._curve_worker.submit(score, training_samples, test_samples).result()
