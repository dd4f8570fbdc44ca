import numpy as np
import pytest

from tagseg.io.levels import find_levels

GREY = np.linspace(0, 255, 60 * 80).round().reshape(60, 80)
GREY[0, :2] = 1, 0


def shown(samples):
    return find_levels(samples[..., None]).apply(samples).astype(int)


@pytest.mark.parametrize(
    "samples",
    [
        (29000 + GREY * 4).astype("u2"),
        (1000 + GREY).astype("u2"),
        (GREY * 8 - 1024).astype("i2"),
        (10**9 + GREY).astype("u4"),
        (290 + GREY / 12).astype("f4"),
        (GREY / 70).astype("f4"),
        GREY * 1e-9,
        (GREY / 255).astype("f2"),
    ],
)
def test_a_narrow_or_unusual_range_is_stretched(samples):
    assert np.abs(shown(samples) - GREY).max() <= 1


@pytest.mark.parametrize("where", [np.s_[9, 9], np.s_[9:14, 9:14], np.s_[:, 30], np.s_[5:55:5, 3::7], np.s_[20:40]])
@pytest.mark.parametrize(
    ("clean", "fault"),
    [((GREY * 4).astype("u2"), 65535), ((29000 + GREY * 4).astype("u2"), 0), ((GREY / 255).astype("f4"), -9999)],
)
def test_faults_of_the_sensor_do_not_set_the_range(clean, fault, where):
    faulty = clean.copy()
    faulty[where] = fault
    sound = faulty == clean
    assert np.abs(shown(faulty) - GREY)[sound].max() <= 1


def test_hot_pixels_of_many_values():
    samples = (GREY * 4).astype("u2")
    samples[5::10, 5::30] = np.linspace(5000, 60000, 18).reshape(6, 3)
    assert np.abs(shown(samples) - GREY)[samples < 5000].max() <= 1


def test_a_small_bright_thing_is_no_fault():
    samples = (100 + GREY / 4).astype("u2")
    samples[9:12, 9:12] = 3001 + 100 * np.arange(9).reshape(3, 3)
    assert np.abs(shown(samples) - samples * (255 / 4095)).max() <= 1


@pytest.mark.parametrize(("factor", "kind"), [(1 / 255, "f4"), (1, "f8"), (1, "i8"), (12, "u2"), (257, "u2")])
def test_a_flat_photo_that_had_eight_bits_stays_flat(factor, kind):
    flat = 120 + GREY // 32
    assert np.array_equal(shown((flat * factor).astype(kind)), flat)


def test_the_stretch_sets_in_gradually():
    contrasts = [np.ptp(shown((2100 + GREY * k / 255).astype("u2"))) for k in range(480, 1100, 10)]
    assert contrasts[0] == 255 and contrasts[-1] < 70 and np.abs(np.diff(contrasts)).max() < 30


def test_photos_with_no_range():
    assert not shown(np.full((3, 3), np.nan)).any()
    assert (shown(np.full((1, 1), 65535, "u2")) == 255).all()
