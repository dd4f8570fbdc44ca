import pytest
from drawn import write_set

import tagseg
from tagseg.io.tables import table_rows


@pytest.fixture
def page(tab, tmp_path, method):
    tagseg.fit(write_set(tmp_path / "photos", [[1]] * 24 + [[2]] * 3 + [[]]), tmp_path / "run")
    return tab(tmp_path / "run")


def disc(page):
    return page.get("overview").json()["classes"][0]


def answer(page, photos, right=True):
    page.post(
        "decisions", [{"kind": "answer", "photo": n, "tag": 0, "right": right} for n in photos]
    ).raise_for_status()


def test_only_the_whole_sample_gives_a_verdict_and_a_refit_makes_it_stale(page, tab):
    sample = disc(page)["verified"]["photos"]
    assert len(set(sample)) == 20 and max(sample) < 24 and sample != sorted(sample)
    assert disc(tab(page.desk.folder))["verified"]["photos"] == sample
    outside = min(set(range(24)) - set(sample))
    assert page.post("decisions", [{"kind": "answer", "photo": outside, "tag": 0, "right": True}]).status_code == 404
    page.mark(outside, True)
    answer(page, sample[:3] + sample[4:15])
    assert (disc(page)["verified"]["answered"], disc(page)["basis"]) == (3, "estimated")
    answer(page, sample[3:4])
    answer(page, sample[15:], right=False)
    about = disc(page)
    assert (about["verdict"], about["basis"]) == ("sound", "verified")
    assert [about["verified"][key] for key in ("share", "low", "high")] == [0.75, 0.531, 0.888]
    page.learn()
    page.command()
    assert disc(page)["basis"] == "estimated" and page.get("overview").json()["stale"][0]["share"] == "0.75"
    assert [(row["class"], row["stale"]) for row in table_rows(page.desk.home / "verified.csv")] == [("disc", "True")]


def test_corrections_do_not_flatter_the_figure(page):
    sample = disc(page)["verified"]["photos"]
    answer(page, sample[:1])
    for photo, label in zip(sample, (1, 1, 2), strict=False):
        page.decide("click", photo=photo, x=100, y=9, label=label)
    answer(page, sample[1:3])
    page.mark(sample[1], True)
    page.mark(sample[3], False)
    assert disc(page)["verified"]["answers"][:5] == [True, False, True, False, None]
    assert disc(page)["verified"]["photos"] == sample
    page.learn()
    verified = disc(page)["verified"]
    assert verified["population"] == 20 and not {*verified["photos"]} & {*sample[:4]}
