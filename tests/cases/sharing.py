"""extends and cases."""
import json

from lab import adding_one, block, equal, shader


def names(lab, *arguments):
    return lab.call("test", "--list", *arguments).stdout.decode().split()


def test_objects_merge_and_paths_start_where_they_are_stated(lab):
    lab.save("lib/inc/k.h", "#define K 100\n")
    lab.save("lib/add.comp", shader('#include "k.h"\n' + block("v") + block("w", 1), "v[i] += K + A + B; w[i] = 1;"))
    lab.save("lib/v.txt", "1 2")
    buffers = {"v": {"file": "v.txt", "expect": [0, 0]}, "w": {"count": 2, "fill": 7}}
    base = {"abstract": True, "shader": "add.comp", "include_dirs": "inc", "buffers": buffers, "dispatch": 2}
    lab.save("lib/base.json", base | {"defines": {"A": 10, "B": 20}})
    lab.save("lib/deep/b.json", {"extends": "../base.json", "abstract": True, "defines": {"B": 30}})
    lab.save("t/v.txt", "5 6")
    job = {
        "extends": ["../lib/base.json", "../lib/deep/b.json"],
        "buffers": {"w": {"expect": None}, "v": {"expect": None}},
    }
    equal(lab.call(lab.save("t/a.json", job)).stdout, b'{"v": [141, 142], "w": [1, 1]}\n')
    job["buffers"]["v"] = {"file": "v.txt", "expect": [145, 146]}
    equal(json.loads(lab.call("test", ".", "--json", stdin=lab.save("t/a.json", job).encode()).stdout)["passed"], 1)
    equal(names(lab), ["t/a.json"])
    lab.call("lib/base.json", status=2, says="is abstract")


def test_inline_source_includes_from_its_own_folder(lab):
    lab.save("lib/k.h", "#define K 3\n")
    lab.save("lib/base.json", adding_one(source=shader('#include "k.h"\n' + block("v"), "v[i] *= K;", 3)))
    equal(lab.values({"extends": "lib/base.json"}), {"v": [3, 6, 9]})


def test_mistakes_point_into_the_file_that_has_them(lab):
    lab.save("base.json", adding_one({"count": "1 +"}))
    lab.refuses({"extends": "base.json"}, "base.json:")
    lab.run({"extends": "base.json", "buffers": {"v": {"count": 1}}})
    lab.refuses({"extends": "absent.json"}, ["job.json:2:", "absent.json"])
    lab.save("other.json", {"extends": "./job.json"})
    lab.refuses({"extends": "other.json"}, "extends itself")
    lab.refuses({"extends": lab.save("list.json", [])}, "a job is an object")


def test_a_base_that_is_reached_in_many_ways_is_read_once(lab):
    lab.save("b0.json", adding_one())
    for level in range(1, 70):
        lab.save(f"b{level}.json", {"extends": [f"b{level - 1}.json"] * 2})
    equal(lab.values({"extends": "b60.json"}), {"v": [2, 3, 4]})
    lab.refuses({"extends": "b69.json"}, "limit of 64")


def test_cases_are_crossed_with_the_matrix(lab):
    job = adding_one({"data": ["a", "b", "c"], "expect": {"max": 9}}, matrix={"c": [5, 6]}, params={"b": 0})
    lab.save("j.json", job | {"cases": [{"a": 1, "b": 2}, {"a": 3}]})
    equal(names(lab), ["j.json[a=1,b=2,c=5]", "j.json[a=1,b=2,c=6]", "j.json[a=3,c=5]", "j.json[a=3,c=6]"])
    equal(names(lab, "-s", "c=7", "-s", "a=4"), ["j.json[a=4,b=2,c=7]", "j.json[a=4,c=7]"])
    equal(json.loads(lab.call("j.json", "-o", "v").stdout), {"v": [2, 1, 6]})
    lab.save("j.json", job | {"cases": [{"a": 1, "b": 9}, {"a": 3}]})
    report = json.loads(lab.call("test", "j.json", "--json", status=1).stdout)
    equal((report["passed"], report["failed"]), (2, 2))
    lab.refuses(job | {"cases": [{"a": 1}, {}]}, 'not every case gives "a"')
    lab.refuses(job | {"cases": [{"a": 1, "c": 1}]}, "axis of the matrix")
    lab.refuses(job | {"cases": []}, "empty")


def test_a_base_is_not_replaced_by_an_output(lab):
    lab.save("base.json", {"defines": {"A": 1}})
    lab.refuses(adding_one(extends="base.json"), "base.json", "-o", "v=base.json")
