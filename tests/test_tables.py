import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazescreen.common.errors import InputError
from gazescreen.common.tables import read_table, spreadsheet_text

ROWS = [("a", 0.5, 1200.25), ("b", -3.75, None)]


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, text=["name"], numbers=["x", "time_ms"]).drop("line").rows()


@pytest.mark.parametrize(
    "content",
    [
        "name,x,time_ms\na,0.5,1200.25\nb,-3.75,\n",
        "Title\rname,x,time_ms\ra,0.5,1200.25\rb,-3.75,\r",
        "name;x;time_ms\r\na;0,5;1.200,25\r\nb;-3,75;NA\r\n",
        "\ufeffMy export\n\nTime (ms)\tNAME\tX\n1,200.25\t a \t0.5\n\t\t\n\nnan\tb\t−3.75",
        'name,x,time_ms\n"a","0,5","1200,25"\n"b","-3,75",""\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("name,x\na,1\n", "no column named time_ms"),
        ("name,x,time_ms\n", "no rows"),
        ("name,x,X,time_ms\na,1,2,3\n", "two columns named x"),
        ("name,x,time_ms\na,0,5,12\n", "line 2: more cells"),
        ("name;x;time_ms\na;1;1,200\n", "decimals or thousands"),
        ("name,x,time_ms\na,1,2\nb,far,3\n", "line 3: x is 'far'"),
        ("name,x,time_ms\na,inf,2\n", "not a number"),
        ("name,x,time_ms\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_table_names_its_fault(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


@given(
    st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=8),
    st.sampled_from([",.", ";,", "\t.", "|,"]),
)
def test_any_numbers_survive_any_dialect(tmp_path_factory, values, dialect):
    separator, mark = dialect
    lines = [f"n|{each:.4f}|0".replace("|", separator).replace(".", mark) for each in values]
    rows = read(
        tmp_path_factory.mktemp("t"), "\n".join([separator.join(["name", "x", "time_ms"]), *lines])
    )
    assert [row[1] for row in rows] == pytest.approx(values, abs=1e-4)


@given(st.text('0123456789,.;"\t\r\n-e\x00 é', max_size=60))
def test_rubbish_gives_rows_or_a_message(tmp_path_factory, body):
    try:
        rows = read(tmp_path_factory.mktemp("t"), "name,x,time_ms\n" + body)
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert all(cell is None or isinstance(cell, float) for row in rows for cell in row[1:])


def test_a_formula_stays_text():
    assert [spreadsheet_text(each) for each in ("=1+1", "@x", "P-1")] == ["'=1+1", "'@x", "P-1"]
