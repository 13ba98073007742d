import numpy as np

from sklearn_vnmf.features.metric_learning import encode_target_classes


def test_encode_target_classes_groups_similar_continuous_targets(rng):
    y = rng.permutation(np.repeat([0.0, 10, 20, 30], 5) + rng.random(20))
    classes = encode_target_classes(y)
    assert len(set(zip(classes, y // 10, strict=True))) == len(set(classes)) == 4


def test_encode_target_classes_groups_equal_multilabel_rows():
    assert encode_target_classes(np.array([[0, 1], [1, 1], [0, 1]])).tolist() == [0, 1, 0]
