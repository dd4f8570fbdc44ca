import pytest

from tagseg.io.masklike import is_mask_folder, masked_stem, photo_stem


@pytest.mark.parametrize(
    ("mask", "photo"),
    [
        ("a_mask", "a"),
        ("benign (1)_mask_1", "benign (1)"),
        ("ISIC_07_Segmentation", "ISIC_07"),
        ("21_manual1", "21_training"),
        ("104_mask", "104_sat"),
        ("mask_007", "image_007"),
        ("ulm_01_gtFine_labelIds", "ulm_01_leftImg8bit"),
    ],
)
def test_a_mask_and_its_photo_come_to_one_stem(mask, photo):
    assert masked_stem(mask) == photo_stem(photo) != mask


@pytest.mark.parametrize("stem", ["mask", "damask", "a_masked", "segment_1", "a_1"])
def test_other_stems_stay(stem):
    assert masked_stem(stem) == photo_stem(stem) == stem


def test_folders():
    assert all(map(is_mask_folder, ["masks", "ground_truth", "1st_manual", "Part1_GroundTruth", "masks_train"]))
    assert not any(map(is_mask_folder, ["images", "damask", "train"]))
