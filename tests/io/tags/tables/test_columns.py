"""Which columns are read, what separates their tags, and what is asked."""

import pytest
from tagged import offers, photos, read, write

from tagseg import Reading
from tagseg.errors import TagsegError
from tagseg.io.tags import read_tags
from tagseg.io.tags.tables import reader


def table(folder, header, rows):
    """Row n, between slashes, is about the photo n.jpg."""
    rows = rows.split("/")
    photos(folder, *(f"{n}.jpg" for n in range(len(rows))))
    return write(folder / "t.csv", "\n".join([header, *(f"{n}.jpg,{row}" for n, row in enumerate(rows))]))


def tags(dataset):
    """Each row's tags, with a minus before those that are denied."""
    rows = (
        [f"{'-' * int(v < 0)}{name}" for name, v in zip(dataset.classes, row, strict=True) if v] for row in dataset.tags
    )
    return "/".join(map("+".join, rows))


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("file,tags", "sky road/sky/road sea/sea sky road", "road+sky/sky/road+sea/road+sea+sky"),
        ("Id,Target", "16 0/7", "0+16/7"),
        ("file,tags", "#sky #sea/#road", "#sea+#sky/#road"),
        ("file,tags", "hot dog/dog/leaf miner/leaf rust", "hot dog/dog/leaf miner/leaf rust"),
        ("file,tags", "['cat' 'hot dog']/[]/[1 2]/[3. 4.]", "cat+hot dog//1+2/3+4"),
        ("file,tags", "\"['a'\n 'b']\"/[np.str_('a')]/\"array(['b'], dtype=object)\"", "a+b/a/b"),
        ("file,tags", '"(\'a\',)"/"c(""a"", ""b"")"/"{a,b}"/"[b, c]"/set()/(d)', "a/a+b/a+b/b+c//(d)"),
        ("file,tags", "D00;pothole/D40/10mm;EOS", "D00+pothole/D40/10mm+EOS"),
        ("file,label,present", "cat,1/cat,0/bird,no", "cat/-cat/"),
        ("file,label,status", "cat,present/cat,absent", "cat/-cat"),
        ("file,label,Confidence", 'cat,0.9/cat,0.1/cat,0/cat,"0,5"/cat,/cat,80%', "cat//-cat/cat/cat/cat"),
        ("file,label,label_confidence", "cat,0.9/cat,0.1", "cat/"),
        ("file,class", "red car/red van/blue car/blue van", "red car/red van/blue car/blue van"),
        ("file,crowd,cat", "1,0/0,1", "crowd/cat"),
        ("file,label,confidence", "cat,95/cat,1", "cat/"),
        ("ImageId,ClassId,EncodedPixels", "1,1 2 5 3/2,7 2/2,", "1/2/"),
        ("file,label,count", "cat,3/cat,0/dog,/dog,120", "cat//dog/dog"),
        ("file,subject,cat,dog", "101,1,0/102,0,1", "cat/dog"),
        ("file,subject,diagnosis", "S1,0/S2,2/S2,1", "0/2/1"),
        ("file,class,xmin,ymin,IsOccluded,IsTruncated", "cat,0,1,0,1/dog,1,0,1,0", "cat/dog"),
        ("file,label,cat,dog", "cat,1,0/dog,0,1", "cat/dog"),
        ("file,class_id,name", "3,cat/4,dog", "cat/dog"),
        ("file,defect", "1/0", "defect/"),
        ("file,label", "1/0", "1/-1"),
        ("file,label,Usage", "cat,Training/cat,Test", "cat"),
        ("file,label,is_valid", "cat,False/cat,False/cat,True", "cat/cat"),
        ("file,label,is_valid", "cat,False/cat,True/cat,True", "cat/cat/cat"),
    ],
)
def test_one_plain_reading_is_taken(tmp_path, header, rows, expected):
    assert tags(read_tags(table(tmp_path, header, rows))) == expected


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("file,animal,place", "cat,home", ["cat", "home"]),
        ("file,category,defect", "in,crack/out,dent", ["in/out", "crack/dent"]),
        ("file,category,cat,dog", "in,1,0/out,0,1", ["in/out", "cat/dog"]),
        ("file,class,a,b,c,d,e", "in,1,0,0,0,1/out,0,1,1,1,0", ["in/out", "a+e/b+c+d"]),
        ("file,label,found", "cat,1/dog,0", ["cat/dog", "cat/", "found/"]),
        ("file,cat,dog", "0.9,3/0.2,0", ["3/0", "cat+dog/"]),
        ("file,cat,dog", "0.9,0.1/0.2,0.8", ["cat/dog"]),
        ("file,label,score", "cat,90/cat,20", ["cat/cat", "cat/"]),
        ("file,label,confidence", "cat,high/cat,low", ["cat/cat"]),
        ("file,tags", "cat dog/cat/dog", ["cat+dog/cat/dog", "cat dog/cat/dog"]),
        ("file,label", "b+a/a/b", ["a+b/a/b", "b+a/a/b"]),
        ("file,tags", "b a/c b a", ["a+b/a+b+c", "b a/c b a"]),
        ("file,labels", "scab leaf_spot/rust", ["leaf_spot+scab/rust", "scab leaf_spot/rust"]),
    ],
)
def test_each_plausible_reading_is_offered_with_options_that_give_it(tmp_path, header, rows, expected):
    assert list(map(tags, offers(table(tmp_path, header, rows)))) == expected


def test_the_reading_and_the_columns_that_it_leaves_are_said(tmp_path):
    dataset = read_tags(table(tmp_path, "file,tags,category,blurred,note,score", "a|b,in,1,hi,1/a,out,0,,0.7"))
    assert dataset.format == "table with tags in 'tags', separated by '|', where 'score' is at least 0.5, or yes"
    assert dataset.notes == ["Not read: 'category', 'blurred'. --columns picks the columns."]


def test_a_column_that_may_only_keep_the_books_is_named_among_classes(tmp_path):
    assert "Not read: 'row'" in read_tags(table(tmp_path, "file,row,cat,dog", "1,0,1/0,1,0")).notes[0]


@pytest.mark.parametrize("heading", ["ImageId_ClassId", "Image_Label"])
def test_a_photo_and_its_tag_may_share_a_cell(tmp_path, heading):
    photos(tmp_path, "a_1.jpg", "b.jpg")
    text = f"{heading},EncodedPixels\na_1.jpg_1,\na_1.jpg_2,7 2\nb.jpg_1,\nb.jpg_2,\n"
    assert read(write(tmp_path / "t.csv", text)) == {"a_1.jpg": "2", "b.jpg": ""}


def test_run_lengths_count_even_if_the_first_rows_have_none(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "SAMPLE", 2)
    assert tags(read_tags(table(tmp_path, "ImageId,ClassId,EncodedPixels", "2,/3,/2,7 2"))) == "//2"


def test_a_row_of_totals_may_start_in_any_column(tmp_path):
    photos(tmp_path, "a.jpg", "b.jpg")
    text = ",file,cat,dog\n,a.jpg,1,1\n,b.jpg,1,0\n,Total,2,1\n"
    assert read(write(tmp_path / "t.csv", text)) == {"a.jpg": "cat+dog", "b.jpg": "cat"}


def test_a_folder_that_only_sounds_like_a_split_is_learned_from(tmp_path):
    photos(tmp_path, "blood test/a.jpg", "swab/b.jpg")
    assert len(read(write(tmp_path / "t.csv", "file,tags\nblood test/a.jpg,cell\nswab/b.jpg,cell\n"))) == 2


def test_columns_can_be_named_whatever_their_headings(tmp_path):
    photos(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    text = 'Liste\nNr,"Tier, Art",Nass,Da,Teil\na,cat/hot dog,1,1,A\nb,cat,0,0,A\nc,cat,1,1,B\n'
    reading = Reading(columns='file=nr, "Tier, Art",nass,present=Da,split=Teil', separator="/", splits="A")
    assert read(write(tmp_path / "t.csv", text), reading=reading) == {"a.jpg": "cat+hot dog+Nass", "b.jpg": ""}
    assert reading.options()["--columns"] == 'file=nr,"Tier, Art",nass,present=Da,split=Teil'


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("cat", {"columns": "kind"}, "no column 'kind' among 'file', 'tags'"),
        ("cat", {"format": "excel"}, "no format 'excel'. Choose from table, "),
        ("cat", {"format": "coco"}, "in the format table, not coco"),
        ("cat", {"format": "folders", "separator": ";"}, "are for tables"),
        ("cat", {"splits": "train"}, "There are none"),
        ("[0 1 0]/[1 0 0]", {}, "lists of 0 and 1"),
    ],
)
def test_a_reading_that_cannot_be_names_the_cause(tmp_path, rows, options, message):
    with pytest.raises(TagsegError, match=message):
        read_tags(table(tmp_path, "file,tags", rows), reading=Reading(**options))
