"""CSV against Python's csv module, and vkrun's own tables read back."""
import csv
import gzip
import io
import lzma
import pickle
import random

import numpy as np
from lab import adding_one, equal, holding
from PIL import Image

NOTES = [
    "plain",
    "",
    "#ff0000",
    "# 1",
    "one\n7,two",
    'a "b"',
    '"',
    '5" disk',
    "a;b",
    "\r\n\r\n#x,9\n",
    "1,5",
    "\t",
    "#",
]


def table(rng, rows, names, notes=NOTES):
    """Values in the columns x and y, and text in the others."""
    values = [[rng.randrange(-99, 99) / 4, rng.randrange(1000) + 0.5] for _ in range(rows)]
    file = io.StringIO()
    options = {"delimiter": rng.choice(",;\t"), "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])}
    writer = csv.writer(file, **options)
    writer.writerow(names)
    writer.writerows([{"x": x, "y": y}.get(name, rng.choice(notes)) for name in names] for x, y in values)
    return file.getvalue(), values


def test_text_in_other_columns_never_changes_the_rows(lab):
    rng = random.Random(1)
    for _ in range(40):
        names = ["x", "y", *rng.sample(["note", "two\nlines", "2027", "colour"], rng.randrange(1, 4))]
        rng.shuffle(names)
        text, values = table(rng, rng.choice([1, 2, 30]), names)
        equal(lab.values(holding("vec2", file=lab.save("t.csv", text)))["v"], values)


def test_quoted_line_breaks_in_long_tables_and_streams(lab):
    rng = random.Random(2)
    for notes in (NOTES, ["3,4\n" * 20]):
        text, values = table(rng, 60000, ["note", "x", "y"], notes)
        lab.run(holding("vec2", file=lab.save("t.csv", text), output="out.npy"))
        equal(np.load(lab.path("out.npy")), np.float32(values))
        streamed = lab.run(holding("vec2", count=1000, file="csv:-", output="raw:-"), "--stream", stdin=text.encode())
        equal(np.frombuffer(streamed.stdout, "f4").reshape(-1, 2), np.float32(values))


def test_comments_among_rows_that_start_with_a_hash(lab):
    for text in [
        'colour,v\n# measured, twice\n#ff0000,1\n#later\n# a "remark\n#00ff00,2\n',
        "name,v\n\x1b[1mbold,1\n\0,2\n",
        "#,v\n7,1\n8,2\n",
        "#id,v\n7,1\n8,2\n",
        "v,colour\n#3,red\n1,#ff0000\n2,#00ff00\n",
    ]:
        equal(lab.values(holding(file=lab.save("t.csv", text)))["v"], [1, 2])


def test_a_typeset_minus(lab):
    equal(lab.values(holding(file=lab.save("t.csv", "v\n\u22121.5\n\u22122\n")))["v"], [-1.5, -2])


def test_rows_that_would_vanish_are_refused(lab):
    for text, line, cause in [
        ("colour,v\nred,1\n#ff0000,\n", 3, "header has 2"),
        ("colour,v\n#ff0000,high\nred,1\n", 2, '"high"'),
        ("colour,v\nred,high\nblue,1\n", 2, '"high"'),
        ('v,note\n1,"open\n2,b\n3,c\n', 2, "never closed"),
        ('v,note\n1,"open\n2,b\n3,"c"\n', 2, "closing quote"),
    ]:
        lab.refuses(holding(file=lab.save("t.csv", text)), [f"t.csv:{line}:", cause])


def test_its_own_tables_read_back(lab):
    for members, dimensions in [
        ("int a; int b;", "[2]"),
        ("vec2 a; mat2 m[2];", "[2][3]"),
        ("float nan; float none; float inf;", ""),
        ("float nan;", ""),
        ("float _1; int a_b, ab, aB;", ""),
    ]:
        job = holding(f"S{dimensions}", f"struct S {{ {members} }};", count=3, fill="i + 1")
        expected = lab.values(job)
        for name in ("t.csv", "t.tsv", "t.txt"):
            lab.run(job, "-o", f"v={name}")
            equal(lab.values(job | {"buffers": {"v": {"file": name}}}), expected)


def test_other_formats_are_named(lab):
    def picture(kind):
        file = io.BytesIO()
        Image.new("RGB", (2, 2)).save(file, kind)
        return file.getvalue()

    for name, content, says in [
        ("a.csv.gz", gzip.compress(b"1\n2\n"), "gzip"),
        ("a.npy", lzma.compress(b"1\n2\n"), "xz"),
        ("a.pkl", pickle.dumps([1.0, 2.0], 4), "pickle"),
        ("a.gif", picture("gif"), "GIF"),
        ("a.png", picture("tiff"), "TIFF"),
        ("a.txt", picture("png"), "put png:"),
        ("a.csv", "1\n2\n".encode("utf-16"), "UTF-16"),
        ("a.npy", b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "git lfs pull"),
    ]:
        assert "raw:" not in lab.run(holding(file=lab.save(name, content)), status=2, says=says).message
    lab.refuses(adding_one({"count": 1, "file": "-"}), "gzip", "--stream", stdin=gzip.compress(b"1\n2\n", mtime=0))
    equal(lab.values(holding(file=lab.save("a.txt", "GIF8 sizes and more\n1 2")))["v"], [1, 2])


def test_npy_with_nested_subarrays(lab):
    inner = np.dtype([("p", (np.dtype(("f4", (2,))), (3,))), ("q", ">i2")])
    values = np.zeros(2, [("t", (np.dtype((inner, (2,))), (1,)))])
    values["t"]["p"] = np.arange(24).reshape(2, 1, 2, 3, 2)
    values["t"]["q"] = np.arange(4).reshape(2, 1, 2)
    job = holding("S", "struct T { vec2 p[3]; int q; }; struct S { T t[1][2]; };", file=lab.save("n.npy", values))
    expected = [{"t": [[{"p": t["p"].tolist(), "q": int(t["q"])} for t in s["t"][0]]]} for s in values]
    equal(lab.values(job)["v"], expected)
