import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kgstore.errors import InputError
from kgstore.readers import read_dataset
from tests.kgstore.readers import samples
from tests.kgstore.readers.samples import STREET, write_rows


def read_text(folder, text, encoding="utf-8"):
    (folder / "objects.csv").write_text(text, encoding=encoding)
    return read_dataset(folder)


def with_numbers(rows, form):
    return [[form(cell) if isinstance(cell, int) else cell for cell in row] for row in rows]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "save",
    [
        lambda rows: [[name.upper() for name in rows[0]], *rows[1:]],
        lambda rows: [[name.replace("_", " ").title() for name in rows[0]], *rows[1:]],
        lambda rows: [["My data; from Monday, 3 May"], [], *rows],
        lambda rows: [rows[0], [], [""] * len(rows[0]), ["", ""], *rows[1:], [" "]],
        lambda rows: [[*reversed(row), ""] for row in rows],
        lambda rows: [[f" {cell} " for cell in row] for row in rows],
        lambda rows: with_numbers(rows, float),
    ],
    ids=["capitals", "words", "title", "empty rows", "other order", "padding", "floats"],
)
def test_tables_as_people_save_them(save, delimiter, tmp_path):
    samples.csv_tables(tmp_path, STREET)
    clean = read_dataset(tmp_path)
    for name, rows in zip(("objects.csv", "relations.csv"), samples.table_rows(STREET), strict=True):
        write_rows(tmp_path / name, save(rows), delimiter=delimiter)
    assert read_dataset(tmp_path) == clean


def test_only_ids_are_required_and_they_stay_text(tmp_path):
    dataset = read_text(tmp_path, "object_id,image_id,name,label\n007,NA,,x\n7.10,NA,null,y\n")
    assert dataset.scenes.objects.select(["id", "image_id", "name", "x"]).to_pydict() == {
        "id": ["007", "7.10"],
        "image_id": ["NA", "NA"],
        "name": [None, "null"],
        "x": [None, None],
    }
    assert dataset.notes == ("Columns of objects.csv that were not read: label.",)


@pytest.mark.parametrize(
    "text",
    [
        '"","object_id","image_id","name","x","y","w","h"\n"1",1,"a","car",1,2,3,4\n"2",2,"a",NA,1,2,30,40\n',
        "object_id,image_id,name,x,y,width,height\n1,a,car,1,2,3,4\n2,a,,1,2,30,40\n",
        "object_id,image_id,label,xmin,ymin,xmax,ymax\n1,a,car,1,2,4,6\n2,a,,1,2,31,42\n",
        "object_id,image_id,width,height,Class,x1,y1,x2,y2\n1,a,640,480,car,1,2,4,6\n2,a,640,480,,1,2,31,42\n",
        "object_id,image_id,name,x,y,w,h,attributes\n1,a,car,1,2,3,4,red\n2,a,NA,1,2,30,40\n",
        "Title\n\nobject_id,image_id,x,y,w,h,name,note\n\n,\n1,a,1,2,3,4,car\n\n2,a,1,2,30,40,,",
    ],
    ids=["from R", "width and height", "corners", "image sizes", "short last row", "short first row"],
)
def test_other_tools_columns(text, tmp_path):
    objects = read_text(tmp_path, text).scenes.objects.select(["id", "name", "x", "y", "w", "h"])
    assert [tuple(row.values()) for row in objects.to_pylist()] == [("1", "car", 1, 2, 3, 4), ("2", None, 1, 2, 30, 40)]


def test_a_quoted_na_is_a_name_and_a_scored_label_is_not(tmp_path):
    assert read_text(tmp_path, 'object_id,image_id,name\n1,a,"NA"\n').scenes.objects["name"].to_pylist() == ["NA"]
    dataset = read_text(tmp_path, "object_id,image_id,label,score\n1,a,car,0.9\n")
    assert dataset.scenes.objects["name"].to_pylist() == [None]
    assert dataset.notes == ("Columns of objects.csv that were not read: label, score.",)


def test_decimal_commas_and_missing_numbers(tmp_path):
    dataset = read_text(tmp_path, "object_id;image_id;x;y;w;h\n1;1;1,5;1,250;3;4\n2;1;NA;NA;;\n")
    assert dataset.scenes.objects.select(["x", "y"]).to_pydict() == {"x": [1.5, None], "y": [1.25, None]}


@pytest.mark.parametrize("cell", ["a b;c", "a b|c", "a b, c", '["a b", "c"]', "['a b', 'c']"])
def test_attributes_in_one_cell(cell, tmp_path):
    file = write_rows(tmp_path / "any name.csv", [["object_id", "image_id", "attributes"], [1, 1, cell]])
    assert read_dataset(file).scenes.objects["attributes"].to_pylist() == [["a b", "c"]]


def test_parquet_with_typed_columns(tmp_path):
    columns = {
        "Object_ID": [1.0],
        "image_id": [2],
        "name": pa.array(["car"]).dictionary_encode(),
        "attributes": [["a"]],
    }
    pq.write_table(pa.table(columns), tmp_path / "objects.parquet")
    row = read_dataset(tmp_path).scenes.objects.to_pylist()[0]
    assert (row["id"], row["image_id"], row["name"], row["attributes"]) == ("1", "2", "car", ["a"])


def test_parquet_that_expands_without_bound_is_refused(tmp_path):
    long = pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), ["x" * 1_000_000])
    pq.write_table(pa.table({"object_id": long, "image_id": long}), tmp_path / "objects.parquet", store_schema=False)
    with pytest.raises(InputError, match="expands past the limit"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("object_id,image_id\n", "no image or object"),
        ("id,picture\n1,2\n", "no header has object_id and image_id"),
        ("object_id,image_id,name\n1,1,car\n2,1", "row 3 has 2 cells, and the header 3"),
        ("object_id,image_id,name,x,y,w,h\n1,1,2,3,4,5\n", "row 2 has 6 cells, and the header 7"),
        ("object_id,image_id,name,attributes\n1,1,a\n\n2,1,b,c\n3,,a\n", r"row 3 under the header \(object '3'\)"),
        ('object_id,image_id,name,attributes\n1,1,"car\n2,1,bus\n', "not quoted"),
        ('object_id,image_id,name\n1,1,"car\n2,1,bus\n', "quote"),
        ("object_id,image_id,name,Name\n1,1,a,b\n", "two columns named 'name'"),
        ("object_id,image_id\n1,1\n2,\n", r"row 2 under the header \(object '2'\) has no image_id"),
        ("object_id,image_id\n1,1\n1,2\n", "object '1' appears twice, with image_id '1' and '2'"),
        ("object_id,image_id\n1.23457E+11,1\n", "a spreadsheet has rounded"),
        ("object_id,image_id,x,y\n1,1,2,3\n", "only x, y"),
        ("object_id,image_id,x,y,w,h\n1,1,2,3,4,5\n2,1,2,top,4,5\n", r"\(object '2'\): y is 'top', not a number"),
        ("object_id;image_id;x;y;w;h\n1;1;1,250;3;4;5\n", "1,250 may mark decimals or thousands"),
        ("object_id;image_id;x1;y1;x2;y2\n1;1;1,5;3;4;1.400\n", "y2 1.400 may mark thousands"),
        ("object_id,image_id,name\n1,1,café\n", "not UTF-8"),
    ],
)
def test_faults_and_ambiguities_name_their_cause(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text, encoding="latin-1")


@pytest.mark.parametrize("write", [samples.csv_tables, samples.parquet_tables])
def test_the_objects_bring_the_relations_beside_them(write, tmp_path):
    scenes = read_dataset(write(tmp_path, STREET)).scenes
    assert len(scenes.edges) > 0
    assert scenes == read_dataset(tmp_path).scenes


def test_exported_guesses_beside_the_objects_are_not_edges(tmp_path):
    (tmp_path / "relations.csv").write_text("subject_id,relation,object_id,probability,source\n1,on,2,0.6,model\n")
    assert not len(read_text(tmp_path, "object_id,image_id\n1,a\n2,a\n").scenes.edges)
    assert not len(read_dataset(tmp_path / "objects.csv").scenes.edges)


def test_any_row_may_give_its_images_size_and_file(tmp_path):
    text = "object_id,image_id,Image Width,image_height,file\n1,a,,,\n2,b,,,\n3,a,640,480,a.png\n4,a,640,,\n"
    assert read_text(tmp_path, text).scenes.images.to_pylist() == [
        {"id": "a", "width": 640, "height": 480, "file": "a.png"},
        {"id": "b", "width": None, "height": None, "file": None},
    ]
    with pytest.raises(InputError, match=r"the file of image 'a' is both 'a\.png' and 'b\.png'"):
        read_text(tmp_path, text + "5,a,,,b.png\n")
    with pytest.raises(InputError, match=r"image_width is 1\.920; save it without"):
        read_text(tmp_path, text + "5,b,1.920,,\n")
