import base64
import struct
import zlib

import pytest
from tagged import given, offers, photo, photos, read, write

from tagseg import Reading
from tagseg.errors import TagsegError
from tagseg.io.tags import read_tags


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


def test_a_table_that_is_unclear_is_not_passed_over_for_the_folders(tmp_path):
    photos(tmp_path, "monday/1.jpg", "tuesday/2.jpg")
    write(tmp_path / "data.csv", "id,category,defect\n1,in,cut\n2,out,dent\n")
    assert [dataset.classes for dataset in offers(tmp_path)] == [("in", "out"), ("cut", "dent")]
    assert read_tags(tmp_path, reading=Reading(format="folders")).classes == ("monday", "tuesday")


def test_a_competition(tmp_path):
    photos(tmp_path, "train_images/01.jpg", "train_masks/01.png", "test_images/01.jpg", "valid_images/01.jpg")
    for name in ("train", "val", "sample_submission"):
        write(tmp_path / f"{name}.csv", "id_code,label\n1,cat\n")
    write(tmp_path / "test.csv", "id_code\n1\n")
    assert read(tmp_path) == {"train_images/01.jpg": "cat"}


def test_other_files_that_come_with_a_set_are_passed_over(tmp_path):
    photos(tmp_path, "images/cat/1.jpg", "images/dog/2.jpg")
    write(tmp_path / "boxes.txt", "1 60.0 27.0 325.0 304.0\n")
    write(tmp_path / "classes.txt", "1 cat\n2 dog\n")
    write(tmp_path / "logs/train_log.csv", "epoch,loss\n1,0.5\n")
    assert read_tags(tmp_path).classes == ("cat", "dog")
    write(tmp_path / "Training_Metadata.csv", "image,sex,site\n1,male,back\n2,female,arm\n")
    with pytest.raises(TagsegError, match="--columns sex"):
        read_tags(tmp_path)
    write(tmp_path / "Training_GroundTruth.csv", "image,cyst,mole\n1,1.0,0.0\n2,0.0,1.0\n")
    assert read_tags(tmp_path).classes == ("cyst", "mole")


def test_a_table_in_a_folder_of_its_own(tmp_path):
    photos(tmp_path, "nut/Images/1.jpg")
    table = write(tmp_path / "lists/all.csv", "image,label,segmentation\nnut/Images/1.jpg,cut,\nnut/2.jpg,cut,2.png\n")
    assert read(table, tmp_path) == {"nut/Images/1.jpg": "cut"}


@pytest.mark.parametrize(
    ("photo", "note"), [("{}/images/1.jpg", "{}/annotations/xmls/1.xml"), ("images/{}/1.jpg", "Annots/{}/1.xml")]
)
def test_voc_files_far_from_their_photos(tmp_path, photo, note):
    for name in ("D00", "D10"):
        photos(tmp_path, photo.format(name))
        write(tmp_path / note.format(name), f"<annotation><object><name>{name}</name></object></annotation>")
    assert read(tmp_path) == {photo.format(name): name for name in ("D00", "D10")}


def test_roboflow(tmp_path):
    photos(tmp_path / "train", "a_jpg.rf.01.jpg", "a_jpg.rf.02.jpg", "a_jpg.rf.03.jpg", "b_jpg.rf.04.jpg")
    photos(tmp_path / "valid", "c_jpg.rf.05.jpg")
    rows = "a_jpg.rf.01.jpg, 1, 0, 0\na_jpg.rf.02.jpg, 1, 0, 0\na_jpg.rf.03.jpg, 0, 1, 0\nb_jpg.rf.04.jpg, 0, 0, 1\n"
    write(tmp_path / "train/_classes.csv", f"filename, cat, hot dog, Unlabeled\n{rows}")
    write(tmp_path / "valid/_classes.csv", "filename, hot dog, cat, bird\nc_jpg.rf.05.jpg, 1, 1, 0\n")
    assert "valid/c_jpg.rf.05.jpg" not in read(tmp_path)
    dataset = read_tags(tmp_path, reading=Reading(splits="all"))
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
    assert read(tmp_path, learning=False) == {"train/a.jpg": "cat+dog", "train/b.jpg": "", "test/a.jpg": "dog"}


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
    write(tmp_path / "ImageSets/Main/val.txt", "2\n3\n")
    assert read(tmp_path / source, tmp_path) == {"JPEGImages/1.jpg": "person"}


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
    dataset = read_tags(tmp_path)
    assert dataset.classes == ("cat", "dog") and "such as 'stock'" in dataset.notes[0]


def test_keywords_in_class_folders_ask(tmp_path):
    for name in ("cat/1.jpg", "dog/1.jpg"):
        photo(tmp_path / name, xmp=xmp(["stock"]).encode())
    assert [dataset.classes for dataset in offers(tmp_path)] == [("cat", "dog"), ("stock",)]


@pytest.mark.parametrize(
    "chunk",
    [
        b"iTXtXML:com.adobe.xmp" + bytes(5) + xmp(["cat"]).encode(),
        b"zTXtRaw profile type xmp\0\0" + zlib.compress(b"\nxmp\n 99\n" + xmp(["cat"]).encode().hex("\n", 36).encode()),
    ],
    ids=["XMP", "ImageMagick"],
)
def test_keywords_after_a_pngs_pixels(tmp_path, chunk):
    whole = photo(tmp_path / "a.png").read_bytes()
    late = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(whole[:-12] + late + whole[-12:])
    assert read(tmp_path) == {"a.png": "cat"}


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


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/1/0a1b2c3d-Caf%C3%A9_2.jpg",
        "upload/1/0a1b2c3d-Café_2.jpg",
        "/storage-data/uploaded/?filepath=upload/1/0a1b2c3d-Café_2.jpg",
        "https://example.com/upload/1/0a1b2c3d-Café_2.jpg?Expires=1",
        "/tasks/1/resolve/?fileuri=" + base64.urlsafe_b64encode("s3://bucket/Café (2).jpg".encode()).decode(),
        "..\\..\\media\\upload\\4\\0a1b2c3d-Café_2.jpg",
        "images/1/0a1b2c3d-Café_2.jpg",
    ],
)
def test_an_upload_is_found_under_its_own_name(tmp_path, address):
    photos(tmp_path, "a.jpg", "mine/Café (2).jpg")
    tasks = [{"data": {"img": name}, "annotations": [choices("cat")]} for name in ("a.jpg", address)]
    assert list(read(write(tmp_path / "t.json", tasks))) == ["a.jpg", "mine/Café (2).jpg"]


def test_cvat(tmp_path):
    photos(tmp_path / "images", "Train/a.jpg", "Train/b.jpg", "Test/a.jpg")
    text = (
        "<annotations><meta><labels><label><name>unused</name></label></labels></meta>"
        '<image name="a.jpg" subset="Train"><tag label="cat"/><box label="dog"/></image>'
        '<image name="b.jpg" subset="Train"/><image name="a.jpg" subset="Test"><tag label="dog"/></image></annotations>'
    )
    for source in (write(tmp_path / "annotations.xml", text), tmp_path):
        assert read(source, tmp_path / "images") == {"Train/a.jpg": "cat+dog", "Train/b.jpg": ""}
        assert read(source, tmp_path / "images", reading=Reading(splits="test")) == {"Test/a.jpg": "dog"}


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
        ("t.xlsx", "PK", "cannot be read as a workbook"),
        ("t.parquet", "PAR1", "cannot be read as Parquet"),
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
