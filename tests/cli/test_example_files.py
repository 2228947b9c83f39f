"""Reading examples, which needs no model."""

import csv
import io
import json
import random

import pytest

from tokentrie import InputError
from tokentrie.cli import inputs
from tokentrie.cli.arguments import build_parser
from tokentrie.cli.examples import read_examples, read_texts
from tokentrie.examples.files.writing import as_file

CLEAN = 'text,label\n"Hi, café",a\nBye now,b\nHello,a\nSee you,b\n'
PAIRS = [("Hi, café", "a"), ("Bye now", "b"), ("Hello", "a"), ("See you", "b")]
SEMICOLONS = "text;label\nHi, café;a\nBye now;b\nHello;a\nSee you;b\n"
OBJECTS = [{"id": at, "text": text, "intent": label} for at, (text, label) in enumerate(PAIRS)]


def pairs(examples):
    return [(each["text"], each["expected"]) for each in examples.rows]


def numbers(examples):
    return [*map(examples.number, range(len(pairs(examples))))]


@pytest.fixture
def read(tmp_path):
    def run(content, *options):
        path = tmp_path / "examples"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = build_parser().parse_args(["learn", str(path), "-o", "unused", *options])
        return read_examples(arguments, inputs.read_constraint(arguments) or None)

    return run


SAVED = {
    "clean": CLEAN,
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "hint": "sep=;\n" + SEMICOLONS,
    "unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "title": "Our examples,\nExported,today\n,\n" + CLEAN + ",\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "other names": "Sheet 1\n" + CLEAN.replace("text,label", "What was said, Team "),
    "no header": CLEAN.removeprefix("text,label\n"),
    "joined": CLEAN.replace("Hello", "text,label\nHello"),
    "spaces": CLEAN.replace("Hello,a", " Hello , a\xa0"),
    "fenced": f"```csv\n{CLEAN}```\n",
    "objects": "\n\n".join(map(json.dumps, OBJECTS)),
    "array": json.dumps(OBJECTS, indent=2),
    "pairs": "\n".join(map(json.dumps, PAIRS)),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_way_of_saving_gives_the_same(read, name):
    examples = read(SAVED[name])
    assert (pairs(examples), examples.constraint) == (PAIRS, {"choices": ["a", "b"]})


@pytest.mark.parametrize("seed", range(20))
def test_whatever_csv_writes_is_read_back(read, seed):
    rng, file = random.Random(seed), io.StringIO()
    texts = ["x" + "".join(rng.choices(',;|\t"\n é{', k=8)) + "y" for _ in range(6)]
    rows = [(text, rng.choice("ab")) for text in texts]
    csv.writer(file, delimiter=rng.choice(",;|\t")).writerows([("text", "label"), *rows])
    assert pairs(read(file.getvalue())) == rows


def test_a_label_is_not_taken_for_the_header(read):
    examples = read("Said,Kind\nThanks,praise\nWell done,praise\nWhy so?,query\nHow so?,query\n")
    assert numbers(examples) == [2, 3, 4, 5]


def test_columns_become_a_flat_schema(read):
    examples = read(
        "id;text;mood;city;nights;price;paid;zip\n"
        "1;Two nights in Oslo;glad;Oslo;2;1.234,5;TRUE;0150\n"
        "2;Off to Rome;glad;Rome;N/A;1.000;FALSE;\n"
    )
    assert pairs(examples)[1][1] == {
        **{"mood": "glad", "city": "Rome", "nights": None},
        **{"price": 1000, "paid": False, "zip": None},
    }
    assert examples.constraint["schema"]["properties"] == {
        "mood": {"enum": ["glad"]},
        "city": {"type": ["string", "null"]},
        "nights": {"type": ["integer", "null"]},
        "price": {"type": ["number", "null"]},
        "paid": {"type": "boolean"},
        "zip": {"type": ["string", "null"]},
    }


def test_a_schema_says_how_cells_are_read(read):
    kinds = {"code": "string", "party_size": "integer", "vip": "boolean"}
    fields = {key: {"type": kind} for key, kind in kinds.items()}
    fields["tags"] = {"type": "array", "items": {"enum": ["late", "quiet"]}}
    examples = read(
        'Text,Code,Party size,VIP,tags,notes\nA,12,"1,200",yes,"Late, quiet",x\nB,7,4.0,0,,y\n',
        *("--schema", json.dumps({"type": "object", "properties": fields})),
    )
    assert [value for _, value in pairs(examples)] == [
        {"code": "12", "party_size": 1200, "vip": True, "tags": ["late", "quiet"]},
        {"code": "7", "party_size": 4, "vip": False, "tags": []},
    ]


def test_options_settle_what_a_file_leaves_open(read, capsys):
    table = "text;kg\nA café;1,250\n"
    with pytest.raises(InputError):
        read(table)
    assert "row 2: kg: 1,250 could be 1250 (--decimal .) or 1.25" in capsys.readouterr().err
    examples = read(table.encode("cp1252"), "--decimal", ",", "--encoding", "cp1252")
    assert pairs(examples) == [("A café", {"kg": 1.25})]
    examples = read("a,b,label\none,two,x\n", "--text", "B", "--expected", "label")
    assert pairs(examples) == [("two", "x")]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["31/01/2025", "03/05/2025"], ["2025-01-31", "2025-05-03"]),
        (["1/31/25", "3/5/25"], ["2025-01-31", "2025-03-05"]),
        (["31 Jan 2025", "2025-05-03"], ["2025-01-31", "2025-05-03"]),
        (["$1,200.50", "1.5E+03"], [1200.5, 1500]),
        (["1\xa0200,5 €", "0,125"], [1200.5, 0.125]),
        (["+4712345678", "12345678"], ["+4712345678", "12345678"]),
    ],
)
def test_a_column_shows_its_own_notation(read, cells, values):
    examples = read("text;x\n" + "".join(f"Say {at};{cell}\n" for at, cell in enumerate(cells)))
    assert [value["x"] for _, value in pairs(examples)] == values


def test_a_date_is_neither_guessed_nor_changed_where_it_is_a_quote(read, capsys):
    with pytest.raises(InputError):
        read("text,due\nBy 3 May,03/05/2025\n")
    assert "2025-05-03 (--date-order day) or 2025-03-05" in capsys.readouterr().err
    assert pairs(read("text,due\nBy 03/05/2025,03/05/2025\n"))[0][1] == {"due": "03/05/2025"}


@pytest.mark.parametrize("value", ["2025-05-03", "20:00", "2025-05-03T20:00:00Z", "Oslo"])
def test_dates_and_quotes_stay_open_however_they_recur(read, value):
    examples = read(f"text,x\nOslo on 3 May at 8,{value}\n3 May at 8 in Oslo,{value}\n")
    assert examples.constraint["schema"]["properties"]["x"] == {"type": ["string", "null"]}


def test_several_labels_in_a_cell_are_told_from_a_label_with_a_comma(read):
    examples = read('text,topics\nA,price\nB,"price, delivery"\nC,delivery\nD,\n')
    topics = [value["topics"] for _, value in pairs(examples)]
    assert topics == [["price"], ["price", "delivery"], ["delivery"], []]
    examples = read('text,reply\nA,"no, thanks"\nB,"no, thanks"\nC,yes\nD,yes\n')
    assert examples.constraint == {"choices": ["no, thanks", "yes"]}


def test_a_slip_among_numbers_does_not_widen_the_schema(read):
    schema = read("text,n\na,1\nb,2\nc,3\nd,many\n").constraint["schema"]
    assert schema["properties"]["n"] == {"type": ["integer", "null"]}


def test_bad_rows_are_named_as_a_spreadsheet_numbers_them(read, capsys):
    table = 'text,label\n"two\nlines",a\n\nHi, you,b\n,a\nUnlabelled,\nFine,b\n'
    with pytest.raises(InputError, match="2 bad examples"):
        read(table)
    told = capsys.readouterr().err
    for fault in ("row 4: it has too many", "row 5: it has no text", "1 without an answer (row 6)"):
        assert fault in told
    assert numbers(read(table, "--skip-bad")) == [2, 7]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no examples"),
        ("text,label\n", "no examples"),
        ("one\ntwo\n", "plain text"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (b"PK\3\4\xff", "save the sheet as CSV"),
        ('text,label\n"open,a\nnext,b\n', "row 2: a quoted cell"),
        ("text,a,a\nx,y,z\n", "two columns are named 'a'"),
        ('{\n "text": "x"\n}\n', "on one line"),
        ('{"text": "x"}\n', "no answers"),
        ('{"text": "x", "expected": 1,}\n', "1 bad example"),
        ('{"text": "x", "expected": ' + "[" * 99 + "]" * 99 + "}", "nested"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_file_that_cannot_be_read_says_why(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("is_csv", [True, False])
@pytest.mark.parametrize("answers", [["-", None], [{"n": -1, "to": "@jo"}, {"n": 2, "to": None}]])
def test_what_is_written_is_read_back(read, is_csv, answers):
    written = [
        ("=1+1", answers[0]),
        ("'-x", answers[1]),
        ([{"role": "user", "content": "Hi"}], answers[0]),
    ]
    rows = [{"text": text, "expected": value, "probability": 0.5} for text, value in written]
    assert pairs(read(as_file(rows, is_csv=is_csv))) == written


@pytest.mark.parametrize(
    "content", ["Hi, you\n\nBye\n", 'text\n"Hi, you"\nBye\n', 'id,text\n1,"Hi, you"\n2,Bye']
)
def test_texts_need_no_answers(tmp_path, content):
    (path := tmp_path / "texts").write_text(content)
    texts = read_texts(build_parser().parse_args(["learn", str(path), "-o", "unused"]))
    assert [each["text"] for each in texts.rows] == ["Hi, you", "Bye"]


def test_the_last_text_may_be_total(tmp_path):
    (path := tmp_path / "texts.csv").write_text("id,text\n1,Hello\n2,Total\n")
    texts = read_texts(build_parser().parse_args(["learn", str(path), "-o", "unused"]))
    assert [text for text, _ in pairs(texts)] == ["Hello", "Total"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '"Hi, you"\nBye\n'),
        ("a.jsonl", '"Hi, you"\n{"text": "Bye", "label": "x"}\n'),
        ("a", "nlu:\n- intent: x\n  examples: |\n    - Hi, [you](who)\n    - Bye\n"),
        ("a", "Hi, O\nyou B-who\n\nBye O\n"),
        (
            "a",
            '{"messages": [{"role": "user", "content": "Hi, you"}]}\n'
            '{"messages": [{"role": "user", "content": "Bye"}]}',
        ),
    ],
)
def test_texts_come_in_every_format(tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    texts = read_texts(build_parser().parse_args(["learn", str(path), "-o", "unused"]))
    assert [text for text, _ in pairs(texts)] == ["Hi, you", "Bye"]
