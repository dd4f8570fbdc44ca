import numpy as np
import pytest

from tagseg import TagsegError
from tagseg.answers.thresholds import HeldOut
from tagseg.methods.base import Fitted


def point_of(scores, recall):
    return HeldOut(np.array(scores).reshape(-1, 1), np.ones((len(scores), 1), bool)).operating_point("a", recall)


@pytest.mark.parametrize(
    ("photos", "recall", "rank", "promised", "needed"),
    [
        (9, 0.9, 1, 0.9, 9),
        (19, 0.9, 2, 0.9, 9),
        (38, 0.95, 1, 38 / 39, 19),
        (39, 0.95, 2, 0.95, 19),
        (4, 0.99, 1, 0.8, 99),
    ],
)
def test_the_quantile_allows_for_few_photos(photos, recall, rank, promised, needed):
    point = point_of(np.arange(photos, 0, -1) / 100, recall)
    own = point.thresholds["a"]
    assert (own.score, own.recall, point.needed) == (rank / 100, pytest.approx(promised), needed)
    assert own.false_alarms is point.false_alarms is None


def test_new_photos_are_caught_as_often_as_promised():
    # For uniform scores, the share that a threshold catches is 1 less the threshold.
    thresholds = [point_of(x, 0.9).thresholds["a"] for x in np.random.default_rng(0).random((500, 25))]
    assert 1 - np.mean([own.score for own in thresholds]) == pytest.approx(thresholds[0].recall, abs=0.01)
    assert thresholds[0].recall >= 0.9


def test_false_alarms_by_class_and_on_faultless_photos():
    scores = np.array([[0.6, 0.9, 0], [0.7, 0.3, 0], [0.6, 0, 0], [0, 0.4, 0], [0, 0, 0], [0.5, 0.2, 0.4]])
    point = HeldOut(scores, np.eye(6, 3, dtype=bool) & [True, True, False]).operating_point("abc", 0.5)
    assert [(own.score, own.photos, own.recall, own.false_alarms) for own in point.thresholds.values()] == [
        (0.6, 1, 0.5, 0.4),
        (0.3, 1, 0.5, 0.4),
        (0.5, 0, 0, 0),
    ]
    assert (point.faultless, point.false_alarms) == (4, 0.5)
    assert point.caught({"a": 0.6, "b": 0.29, "c": 1}) == ["a", "c"]


def test_faults_that_are_only_misnamed_would_raise_no_false_alarm_as_one_class():
    scores = np.array([[0.01, 0.9], [0.9, 0.01], [0.02, 0.02]])
    point = HeldOut(scores, np.eye(3, 2, dtype=bool)).operating_point("ab", 0.5)
    assert (point.false_alarms, point.merged_false_alarms) == (1, 0)


def test_a_tag_that_the_fit_overruled_does_not_count():
    fitted = Fitted([], posteriors={2: np.array([0.1])}, new_scores={2: np.array([0.01]), 0: np.array([0.8])})
    assert HeldOut.of(fitted, np.ones((3, 1), np.int8)).present.tolist() == [[False], [True]]
    assert HeldOut.of(Fitted([]), np.ones((3, 1), np.int8)) is None


@pytest.mark.parametrize("recall", [0, 1, 95, float("nan")])
def test_a_recall_is_a_share(recall):
    with pytest.raises(TagsegError, match=r"such as 0\.95"):
        point_of([0.5], recall)
