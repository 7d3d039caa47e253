"""What a value depends on is read from its expression, wherever that stands."""
from lab import adding_one, block, equal, holding, shader


def summing(*steps):
    source = shader(block("v") + block("w", 1, access="readonly"), "v[0] += w[0];")
    buffers = {"v": {"count": 1, "output": "-"}, "w": {"count": 1}}
    return {"source": source, "buffers": buffers, "dispatch": 1, "steps": [{"repeat": 3, "index": "k", "steps": steps}]}


def test_a_loop_index_in_a_data_file(lab):
    lab.save("w.json", {"note": "not an expression", "w": ["k + 1"], "v": ["(k + 1) * (k + 2) / 2"]})
    equal(lab.values(summing({"write": "w", "file": "w.json"}, {}, {"expect": "v", "file": "w.json"})), {"v": [6]})
    lab.save("short.json", [1])
    job = summing({"write": "w", "data": ["\\u006b + 1"]}, {}, {"expect": "v", "file": "short.json"})
    lab.run(lab.path(lab.save("text", job)).read_text().replace("\\\\", "\\"), status=1, says="when k is 1")


def test_a_loop_index_in_a_long_list(lab):
    job = summing({"write": "w", "file": lab.save("w.json", ["k"] + [0] * 999)}, {})
    job["buffers"]["w"]["count"] = 1000
    equal(lab.values(job), {"v": [3]})


def test_an_address_however_it_is_spelt_and_wherever_it_stands(lab):
    lab.needs("bufferDeviceAddress")
    source = shader(
        "layout(buffer_reference) buffer R { float x; }; layout(binding = 0) buffer P { R p; };", "p.x += 1;"
    )
    for spelling in ("w\t.address", "w .\n address + 0"):
        job = {"source": source, "buffers": {"p": {"file": lab.save("p.json", [spelling])}, "w": {"data": 4}}}
        equal(lab.values(job | {"dispatch": 1}, "-o", "w"), {"w": 5})
        job["buffers"]["p"] = {}
        equal(lab.values(job | {"steps": [{"write": "p", "file": "p.json"}, {"dispatch": 1}]}, "-o", "w"), {"w": 5})


def test_text_that_only_looks_like_a_dependency(lab):
    job = adding_one(defines={"NOTE": "w.address"})
    job["buffers"]["w"] = {"type": "float", "count": 1}
    lab.refuses(job, 'nothing refers to "w"')


def test_chains_of_any_length(lab):
    params = {f"p{k}": f"p{k + 1} + 1" for k in range(50000)}
    equal(lab.values(holding("uint", data=["p0"]) | {"params": params | {"p50000": 1}}), {"v": [50001]})
    lab.refuses(holding(count="p0") | {"params": params | {"p50000": "q"}}, 'parameter "p50000"')
    lab.refuses(holding(count="p0") | {"params": params | {"p50000": "p0"}}, "depends on itself")
    job = holding(count=1, fill="b0[0]")
    job["buffers"] |= {f"b{k}": {"type": "int", "count": 1, "fill": f"b{k + 1}[0] + 1"} for k in range(20000)}
    lab.call("check", lab.save("job.json", job), status=2, says='no resource "b20000"')
    job["buffers"]["b19999"]["fill"] = "b0[0]"
    lab.call("check", lab.save("job.json", job), status=2, says="depend on themselves")


def test_a_chain_of_sizes_is_followed_or_refused(lab):
    names = ["v"] + [f"b{k}" for k in range(20000)]
    copies = [{}] + [{"copy": a, "to": b} for a, b in zip(names, names[1:])]
    for link in (lambda earlier: {}, lambda earlier: {"count": f"{earlier}.count"}):
        buffers = {"v": {"count": 1}} | {b: link(a) for a, b in zip(names, names[1:])}
        job = holding() | {"buffers": buffers, "steps": copies}
        lab.call("check", lab.save("job.json", job))
        job["buffers"] = dict(reversed(buffers.items()))
        lab.call("check", lab.save("job.json", job), status=2, says="too long a chain")


def test_too_many_unrolled_turns_are_refused_before_any_is_compiled(lab):
    inner = {"repeat": 1000, "index": "b", "steps": [{"shader": "absent${a}-${b}.comp"}]}
    lab.refuses(adding_one(steps=[{"repeat": 1000, "index": "a", "steps": [inner]}]), "limit of 200000")


def test_the_name_of_a_define(lab):
    source = shader(block("v"), "v[0] = TWICE(3);")
    equal(lab.values(holding(count=1) | {"source": source, "defines": {"TWICE(x)": "2 * x"}}), {"v": [6]})
    for name in ("A junk", "A\n#error", "1A", "A(x", "A(x) y", "A-B"):
        lab.refuses(adding_one(defines={name: 1}), "not a name that can be defined")
        lab.refuses(adding_one(), "not a name that can be defined", "-D", f"{name}=1")
