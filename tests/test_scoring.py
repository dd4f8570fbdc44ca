"""What `eval` says went wrong."""

from masksets import write_masks
from typer.testing import CliRunner

from tagseg import evaluate
from tagseg.cli import app


def test_missed_photos_false_alarms_and_confusions(tmp_path):
    true = {"a": [[1, 1, 1, 0]], "b": [[2, 2, 0, 255]], "c": [[0, 0, 0, 0]]}
    guess = {"a": [[2, 2, 2, 0]], "b": [[0, 0, 0, 2]], "c": [[1, 0, 255, 0]]}
    truth = write_masks(tmp_path / "truth", true, ["background", "cat", "dog"])
    predicted = write_masks(tmp_path / "guess", guess, ["background", "elk", "Cat"])
    scores = evaluate(predicted, truth)
    assert scores["precision"] == {"background": 100 * 4 / 6, "cat": 100, "dog": None}
    assert (scores["area"], scores["foreground_iou"]) == ({"background": 100, "cat": 100, "dog": 0}, 50)
    assert scores["missed_photos"] == {"cat": [], "dog": ["b"]}
    assert scores["false_alarms"] == {"cat": [], "dog": [], "elk": ["c"]}
    confusions = [(wrong["true"], wrong["predicted"]) for wrong in scores["confusions"]]
    assert confusions == [("dog", "background"), ("background", "elk"), ("background", "ignored")]
    said = CliRunner().invoke(app, ["eval", str(predicted), str(truth)], catch_exceptions=False).stdout
    lines = [" ".join(line.split()) for line in said.splitlines()]
    assert {"dog 0.0 0.0 0.0 1 of 1 0 of 2", "elk 1 of 3", "Without the background, the mean IoU is 50.0."} <= {*lines}
    assert "dog as background: 100.0% of the true dog, 33.3% of the painted background" in lines


def test_a_truth_of_background_alone_has_no_foreground(tmp_path):
    scores = evaluate(
        write_masks(tmp_path / "guess", {"a": [[0, 1]]}), write_masks(tmp_path / "truth", {"a": [[0, 0]]})
    )
    assert (scores["miou"], scores["foreground_iou"], scores["false_alarms"]) == (50, None, {"cat": ["a"]})
