import shutil
import struct

import pytest
from tagged import given, photo, photos, read, write

from tagseg.errors import TagsegError
from tagseg.io.tags import read_tags


@pytest.mark.parametrize(
    "expected",
    [
        {"cat/1.jpg": "cat", "dog/1.jpg": "dog", "dog/old/2.PNG": "dog"},
        {"train/1.jpg": "train", "car/1.jpg": "car"},
        {"train/steam/1.jpg": "train", "car/red/1.jpg": "car"},
        {"train/train/1.jpg": "train", "train/car/1.jpg": "car", "val/train/1.jpg": "train"},
        {"train/cat/1.jpg": "cat", "train/dog/test_1.jpg": "dog"},
        {"train/cat/1.jpg": "cat"},
        {"train/train/cat/1.jpg": "cat", "test/test/dog/1.jpg": "dog"},
        {"archive/cat/1.jpg": "cat", "archive/dog/1.jpg": "dog"},
        {"images/0/1.jpg": "0", "images/1/1.jpg": "1"},
        {"2019/1.jpg": "2019", "cat/1.jpg": "cat"},
        {"cat/1.jpg": "cat"},
        {"photos/1.jpg": "photos", "drawings/1.jpg": "drawings"},
    ],
)
def test_class_folders(tmp_path, expected):
    photos(tmp_path, *expected, ".ipynb_checkpoints/1.jpg", "__MACOSX/cat/1.jpg", "run/masks/1.png")
    write(tmp_path / "run/.tagseg", "")
    write(tmp_path / "run/tags.csv", "file,tags\nmasks/1.png,x\n")
    assert read(tmp_path) == expected


def test_photos_outside_the_class_folders_are_named_and_are_no_negatives(tmp_path):
    photos(tmp_path, "train/good/1.jpg", "test/crack/1.jpg", "test/2.jpg", "ground_truth/crack/1.png", "3.jpg")
    dataset = read_tags(tmp_path)
    assert given(dataset, tmp_path) == {"train/good/1.jpg": "good", "test/crack/1.jpg": "crack"}
    assert set(dataset.skipped) == {"test/2.jpg", "ground_truth/crack/1.png", "3.jpg"}


def test_masks_beside_the_photos_are_no_photos(tmp_path):
    photos(tmp_path, "cover.jpg", "set/cat/images/1.jpg", "set/cat/masks/1.png", "set/dog/images/1.jpg")
    assert read(tmp_path) == {"set/cat/images/1.jpg": "cat", "set/dog/images/1.jpg": "dog"}


def test_a_photo_copied_into_two_folders_has_two_tags(tmp_path):
    first, _ = photos(tmp_path, "cat/1.jpg", "dog/1.jpg")
    shutil.copy(first, tmp_path / "dog/renamed.jpg")
    dataset = read_tags(tmp_path)
    assert given(dataset, tmp_path) == {"cat/1.jpg": "cat+dog", "dog/1.jpg": "dog"}
    assert "a copy of" in dataset.skipped["dog/renamed.jpg"]
    assert read(tmp_path, known=("cat", "dog"))["dog/renamed.jpg"] == "cat+dog"


def test_a_folder_with_one_table_is_read_by_it(tmp_path):
    photos(tmp_path, "x/1.jpg", "y/1.jpg")
    write(tmp_path / "credits.csv", "file,photographer\nx/1.jpg,Ann\ny/1.jpg,Bo\n")
    assert read(tmp_path) == {"x/1.jpg": "x", "y/1.jpg": "y"}
    write(tmp_path / "mine.csv", "file,tags\nx/1.jpg,cat\n")
    assert read(tmp_path) == {"x/1.jpg": "cat"}
    write(tmp_path / "yours.csv", "file,tags\ny/1.jpg,dog\n")
    with pytest.raises(TagsegError, match=r"Both .*mine\.csv and .*yours\.csv"):
        read_tags(tmp_path)


def test_a_broken_table_of_tags_is_not_passed_over(tmp_path):
    photos(tmp_path, "monday/1.jpg", "tuesday/1.jpg")
    write(tmp_path / "tags.csv", "")
    with pytest.raises(TagsegError, match=r"tags\.csv is empty"):
        read_tags(tmp_path)


def test_roboflow(tmp_path):
    photos(tmp_path / "train", "a_jpg.rf.01.jpg", "a_jpg.rf.02.jpg", "a_jpg.rf.03.jpg", "b_jpg.rf.04.jpg")
    photos(tmp_path / "valid", "c_jpg.rf.05.jpg")
    rows = "a_jpg.rf.01.jpg, 1, 0, 0\na_jpg.rf.02.jpg, 1, 0, 0\na_jpg.rf.03.jpg, 0, 1, 0\nb_jpg.rf.04.jpg, 0, 0, 1\n"
    write(tmp_path / "train/_classes.csv", f"filename, cat, hot dog, Unlabeled\n{rows}")
    write(tmp_path / "valid/_classes.csv", "filename, hot dog, cat, bird\nc_jpg.rf.05.jpg, 1, 1, 0\n")
    dataset = read_tags(tmp_path)
    assert given(dataset, tmp_path) == {
        "train/a_jpg.rf.01.jpg": "cat",
        "train/a_jpg.rf.03.jpg": "hot dog",
        "train/b_jpg.rf.04.jpg": "",
        "valid/c_jpg.rf.05.jpg": "cat+hot dog",
    }
    assert list(dataset.skipped) == ["train/a_jpg.rf.02.jpg"]
    assert list(dataset.left_out) == ["bird"]


def test_imagefolder(tmp_path):
    photos(tmp_path, "train/a.jpg", "train/b.jpg", "test/a.jpg")
    lines = '{"file_name": "a.jpg", "text": "two pets", "pets": ["cat", "dog"]}\n\n{"file_name": "b.jpg", "pets": null}'
    write(tmp_path / "train/metadata.jsonl", lines)
    write(tmp_path / "test/metadata.csv", "file_name,species\na.jpg,dog\n")
    assert read(tmp_path) == {"train/a.jpg": "cat+dog", "train/b.jpg": "", "test/a.jpg": "dog"}


@pytest.mark.parametrize("source", [".", "Annotations"])
def test_voc(tmp_path, source):
    photos(tmp_path, "JPEGImages/1.jpg", "JPEGImages/2.jpg", "JPEGImages/c.jpg", "SegmentationClass/1.png")
    person = "<object><name>person</name><part><name>head</name></part></object>"
    owner = "<owner><name>Ann</name></owner>"
    write(tmp_path / "Annotations/1.xml", f"<annotation><filename>2.jpg</filename>{owner}{person}</annotation>")
    write(tmp_path / "Annotations/2.xml", "<annotation></annotation>")
    write(tmp_path / "Annotations/3.xml", f"<annotation><filename>c.jpg</filename>{person}</annotation>")
    write(tmp_path / "Annotations/4.xml", "<annotation><obj")
    dataset = read_tags(tmp_path / source)
    expected = {"JPEGImages/1.jpg": "person", "JPEGImages/2.jpg": "", "JPEGImages/c.jpg": "person"}
    assert given(dataset, tmp_path) == expected
    assert list(dataset.skipped) == ["4.xml"]


@pytest.mark.parametrize("source", [".", "annotations/instances_val2017.json"])
def test_coco(tmp_path, source):
    photos(tmp_path, "val2017/a.jpg", "val2017/b.jpg", "train2017/a.jpg")
    images = [{"id": 40, "file_name": "a.jpg"}, {"id": 7, "file_name": "b.jpg"}]
    content = {
        "images": images,
        "categories": [{"id": 90, "name": "cat"}, {"id": 3, "name": "dog"}, {"id": 1, "name": "unused"}],
        "annotations": [{"image_id": 40, "category_id": id, "segmentation": []} for id in (3, 90, 3)],
    }
    write(tmp_path / "annotations/instances_val2017.json", content)
    write(tmp_path / "annotations/captions_val2017.json", {"images": images, "annotations": []})
    dataset = read_tags(tmp_path / source)
    assert given(dataset, tmp_path) == {"val2017/a.jpg": "cat+dog", "val2017/b.jpg": ""}
    assert dataset.classes == ("cat", "dog")


def xmp(words=(), branches=(), container="Bag"):
    def field(name, items):
        return f"<{name}><rdf:{container}>{''.join(f'<rdf:li>{i}</rdf:li>' for i in items)}</rdf:{container}></{name}>"

    return (
        '<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/">'
        f"{field('dc:creator', ['Ann'])}{field('dc:subject', words)}{field('lr:hierarchicalSubject', branches)}"
        '</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    )


def iptc(*words):
    records = b"".join(b"\x1c\x02\x19" + struct.pack(">H", len(word)) + word for word in words)
    block = (
        b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(records)) + records + b"\0" * (len(records) % 2)
    )
    return b"\xff\xed" + struct.pack(">H", len(block) + 2) + block


def test_keywords(tmp_path):
    folder = tmp_path / "holiday"
    photo(folder / "bag.jpg", xmp=xmp(["cat", "dog", "2019"]).encode())
    photo(folder / "seq.webp", xmp=xmp(["cat"], container="Seq").encode())
    photo(folder / "tree.jpg", xmp=xmp(["Animals"], ["Animals|dog", "darktable|format|jpg"]).encode())
    photo(folder / "one.jpg", extra=iptc(b"cat"))
    photo(folder / "two.jpg", extra=iptc("café".encode(), "thé".encode("latin-1")))
    photos(folder, "short.jpg", "long.jpg", "none.jpg")
    write(folder / "short.xmp", xmp(["cat"]))
    write(folder / "long.jpg.xmp", xmp(["dog"]))
    dataset = read_tags(tmp_path)
    assert given(dataset, folder) == {
        "bag.jpg": "cat+dog",
        "seq.webp": "cat",
        "tree.jpg": "dog",
        "one.jpg": "cat",
        "two.jpg": "café+thé",
        "short.jpg": "cat",
        "long.jpg": "dog",
        "none.jpg": "",
    }
    assert set(dataset.left_out) == {"2019", "Animals", "holiday"}
    assert (
        read(tmp_path, folder, classes=write(tmp_path / "c.txt", "animals\nholiday"))["tree.jpg"] == "animals+holiday"
    )


def test_a_stray_keyword_does_not_outweigh_class_folders(tmp_path):
    photos(tmp_path, "cat/1.jpg", "cat/2.jpg", "dog/1.jpg")
    photo(tmp_path / "dog/2.jpg", xmp=xmp(["stock"]).encode())
    assert read_tags(tmp_path).classes == ("cat", "dog")


@pytest.mark.parametrize("source", [".", "account"])
def test_flickr(tmp_path, source):
    photos(tmp_path / "data-download-1", "my-cat-222_111_o.jpg", "222_ab12cd_o.jpg", "x_1110_o.jpg")
    write(tmp_path / "account/photo_111.json", {"id": "111", "tags": [{"tag": "cat"}, {"tag": "geo:lat=1.5"}]})
    write(tmp_path / "account/photo_222.json", {"id": "222", "tags": []})
    write(tmp_path / "account/photo_333.json", {"id": "333", "tags": [{"tag": "video"}]})
    write(tmp_path / "account/albums.json", {"albums": []})
    dataset = read_tags(tmp_path / source)
    assert given(dataset, tmp_path / "data-download-1") == {"my-cat-222_111_o.jpg": "cat", "222_ab12cd_o.jpg": ""}
    assert "photo_333.json" in dataset.skipped


def choices(*names, cancelled=False):
    return {"was_cancelled": cancelled, "result": [{"type": "choices", "value": {"choices": list(names)}}]}


NAMES = ["/data/upload/1/0a1b2c3d-a.jpg", "/data/local-files/?d=set/images/b%20c.jpg", "s3://bucket/d.jpg"]


@pytest.mark.parametrize(
    "content",
    [
        [
            {"data": {"image": NAMES[0]}, "annotations": [choices("cat", "dog")]},
            {"data": {"image": NAMES[1]}, "annotations": [choices("cat", cancelled=True), choices("dog")]},
            {"data": {"image": NAMES[2]}, "annotations": [choices(cancelled=True)], "predictions": [choices("cat")]},
        ],
        [
            {"image": NAMES[0], "pet": {"choices": ["cat", "dog"]}, "city": "Oslo", "annotation_id": 1},
            {"image": NAMES[1], "pet": "dog", "city": "Rome", "annotation_id": 2},
            {"image": NAMES[2], "id": 3},
        ],
    ],
)
def test_label_studio(tmp_path, content):
    photos(tmp_path / "images", "a.jpg", "b c.jpg", "d.jpg")
    for source in (write(tmp_path / "project-1.json", content), tmp_path):
        dataset = read_tags(source)
        assert given(dataset, tmp_path / "images") == {"a.jpg": "cat+dog", "b c.jpg": "dog"}
        assert list(dataset.skipped) == [NAMES[2]]


def test_cvat(tmp_path):
    photos(tmp_path / "images", "Train/a.jpg", "Train/b.jpg", "Test/a.jpg")
    text = (
        "<annotations><meta><labels><label><name>unused</name></label></labels></meta>"
        '<image name="a.jpg" subset="Train"><tag label="cat"/><box label="dog"/></image>'
        '<image name="b.jpg" subset="Train"/><image name="a.jpg" subset="Test"><tag label="dog"/></image></annotations>'
    )
    for source in (write(tmp_path / "annotations.xml", text), tmp_path):
        assert read(source, tmp_path / "images") == {"Train/a.jpg": "cat+dog", "Train/b.jpg": "", "Test/a.jpg": "dog"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", "", "the file is empty"),
        ("t.json", '{"images": [\n}', "line 2, is not valid JSON"),
        ("t.json", '{"images": [{"id": 1}], "categories": []}', "'file_name' is missing"),
        ("t.json", '{"images": 3, "categories": []}', "wrong type"),
        ("t.json", '{"x": 1}', "is not COCO"),
        ("t.json", "[1]", "record 1"),
        ("t.jsonl", '{"file_name": "a.jpg", "label": "cat"}\n{', "line 2"),
        ("t.xml", "<html/>", "starts with <html>"),
        ("t.xml", "<annotations><track/></annotations>", "CVAT for images"),
        ("t.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotations>&b;</annotations>', "not valid XML"),
        ("t.xlsx", "PK", "Save it as CSV"),
        ("t.zip", "PK", "Unpack it"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(TagsegError, match=message):
        read_tags(write(tmp_path / name, content))


def test_a_folder_without_tags_names_the_cause(tmp_path):
    with pytest.raises(TagsegError, match="does not exist"):
        read_tags(tmp_path / "nowhere")
    with pytest.raises(TagsegError, match="no photos"):
        read_tags(tmp_path)
    photos(tmp_path, "train/cat.1.jpg", "test/1.jpg")
    with pytest.raises(TagsegError, match="2 photos but no tags"):
        read_tags(tmp_path)
