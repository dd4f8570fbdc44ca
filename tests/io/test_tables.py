import pytest

from tagseg.io.tables import table_rows, value_of


@pytest.mark.parametrize(
    "text",
    [
        "file,quality,note\n'=é.jpg,0.75,\n",
        "\ufefffile;quality;note\r\n=é.jpg;0,75;\r\n;;\r\n",
        '"file"\t"quality"\t"note"\r"=é.jpg"\t75%\r',
        'sep=,\nMy masks,,\nquality,file,note,,\n"0,75",=é.jpg,,,mine\n\n',
    ],
)
def test_a_table_that_a_spreadsheet_saved_again_reads_the_same(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    (row,) = table_rows(tmp_path / "t.csv")
    assert row | {"quality": value_of(row["quality"])} == {"file": "=é.jpg", "quality": 0.75, "note": ""}
