from dataclasses import asdict

from tagseg.methods.settings import resolve
from tagseg.methods.stc import Stc
from tagseg.review.recipe import first_given


def test_a_run_of_format_1_keeps_the_settings_of_a_preset_that_is_gone(tmp_path):
    settings = Stc(frozen_blocks=8, epochs=4.0)
    record = {"method": "stc", "preset": "best", "seed": 0, "background": True, "settings": asdict(settings)}
    again = first_given(record, tmp_path / "run", tmp_path)[0].arguments()
    assert resolve(again["method"], again["preset"], again["settings"]) == settings
