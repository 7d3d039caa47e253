"""The keys of a job that speak to the sanitizer, as a real device sees them."""
from lab import adding_one, equal, holding


def test_an_uninitialized_resource_starts_as_junk(lab):
    equal(lab.values(adding_one({"count": 2, "uninitialized": True})), {"v": ["nan", "nan"]})
    equal(lab.values(holding("uint", count=2, uninitialized=True)), {"v": [0x7FFB7FFB] * 2})
    equal(lab.values(adding_one({"data": [1], "uninitialized": False})), {"v": [2]})
    equal(lab.values(adding_one({"count": 2, "uninitialized": True}), "-i", "v=-", stdin=b"4"), {"v": [5]})
    lab.refuses(adding_one({"data": [1], "uninitialized": True}), "exclude each other")


def test_a_suppression_names_its_check_place_and_reason(lab):
    good = {"check": "bounds", "reason": "robust access"}
    lab.run(adding_one(suppress=[good, good | {"at": "a.comp"}, good | {"at": "a.comp:36"}]))
    lab.refuses(adding_one(suppress=[{"check": "bounds"}]), '"reason"')
    lab.refuses(adding_one(suppress=[good | {"check": "bonds"}]), 'did you mean "bounds"')
    for place in ("a.comp:0", "a.comp:", ":3", "a.comp:3x", ""):
        lab.refuses(adding_one(suppress=[good | {"at": place}]), "a file and a line")
