"""Tables of tags: text, workbooks, Parquet and JSON records all become rows of text, which `reader` reads."""
