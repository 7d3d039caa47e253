"""The README, the man pages, the schema and --help say what the program does."""
import json
import re

import jsonschema
from lab import ROOT, adding_one, block, equal, holding, release_only, shader

PAGES = {path.name: path.read_text() for path in sorted(ROOT.glob("man/*.[157]"))}
SCHEMA = json.loads((ROOT / "jobs/job.schema.json").read_text())
COMMANDS = ("run", "test", "batch", "debug", "bench", "check", "reflect", "init", "devices")


def replay(lab, session):
    """Runs each line that starts with $, and compares its output. A file that is shown by cat is made instead."""
    commands = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE)
    for command, output in commands:
        if re.fullmatch(r"cat \S+", command):
            lab.save(command.split()[1], output)
        else:
            equal(lab.shell(f"{{ {command}; }} 2>&1"), output)
    return len(commands)


def test_the_examples_in_the_readme(lab):
    lab.path("jobs").symlink_to(ROOT / "jobs")
    readme = (ROOT / "README.md").read_text()
    for name, content in re.findall(r'```\w+ title="(.*?)"\n(.*?)```', readme, re.DOTALL):
        lab.save(name, content)
    equal(replay(lab, "".join(re.findall(r"```console\n(.*?)```", readme, re.DOTALL))), readme.count("\n$ "))
    for target in re.findall(r"\]\((.*?)\)", readme):
        assert (ROOT / target).exists(), target


def test_the_examples_in_the_man_pages(lab):
    for page in PAGES.values():
        sessions = "".join(re.findall(r"\.Bd -literal\n(\$ .*?)\.Ed", page, re.DOTALL))
        equal(replay(lab, sessions.replace("\\e", "\\")), page.count("\n$ "))


@release_only
def test_the_man_pages_are_clean(lab):
    equal(lab.shell(f"mandoc -T lint '{ROOT}'/man/*.[157] 2>&1"), "")


def literals(*patterns):
    sources = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    return set(re.findall(r'"([a-z_$]+)"', sources))


def test_help_fits_a_screen_and_the_manual_has_all_of_it(lab):
    for command in ((), *((name,) for name in COMMANDS)):
        text = lab.call(*command, "--help").stdout.decode()
        assert text.count("\n") <= 24 and max(map(len, text.splitlines())) <= 80, text
        for option in re.findall(r" -(-[a-z-]+|\w)\b", text):
            assert re.search(rf"^\.It .*Fl {option}(?![\w-])", "".join(PAGES.values()), re.MULTILINE), option


def test_the_manual_has_every_key_and_function(lab):
    marked = set(" ".join(re.findall(r"^\.(?:It )?(?:Ic|Cm) (.*)", PAGES["vkrun-job.5"], re.MULTILINE)).split())
    keys = {key for owner in (SCHEMA, *SCHEMA["definitions"].values()) for key in owner.get("properties", ())}
    operations = (ROOT / "src/expr/operations.c").read_text()
    functions = set(re.findall(r'(?:ROW\("|LIBM\(|\{")(\w+)', operations)) - {"name"}
    assert {"rmse", "mip"} < keys and {"ceil_div", "atanh"} < functions
    equal((keys | functions) - marked, set())


def places():
    """For each object in the schema, a job that has one, and that object."""
    job = adding_one({"data": [1], "expect": {"data": [2]}}, samplers={"s": {}}, images={"m": {}})
    yield job, job, ""
    yield job, job["buffers"]["v"], "buffer"
    yield job, job["buffers"]["v"]["expect"], "expectation"
    yield job, job["samplers"]["s"], "sampler"
    yield job, job["images"]["m"], "image"
    for name, step in {
        "dispatch": {},
        "copy": {"copy": "v", "to": "v"},
        "write": {"write": "v", "fill": 0},
        "swap": {"swap": ["v", "v"]},
        "repeat": {"repeat": 1, "steps": [{}]},
        "expect": {"expect": "v"},
    }.items():
        yield adding_one(steps=[step]), step, f"{name}_step"
    for name, bound in {"range": {"buffer": "v"}, "view": {"image": "v"}}.items():
        yield adding_one(bind={"v": bound}), bound, name
    for name, groups in {"threads": {"threads": 1}, "indirect": {"indirect": "v"}}.items():
        yield holding(count=3) | {"source": shader(block("v"), "v[0] = 1;"), "dispatch": groups}, groups, name


def test_the_schema_has_the_keys_that_the_parser_takes(lab):
    # Each of these turns its object into one of another kind.
    deciding = {"view": {"buffer"}, "threads": {"indirect"}, "step": {"copy", "write", "swap", "repeat", "expect"}}
    words = literals("src/job/*.c", "src/plan/*.c", "jobs/job.schema.json")
    requests, known = [], set()
    for job, owner, name in places():
        for word in words - set(owner) - deciding.get(name.split("_")[-1], set()):
            owner[word] = "x"
            requests.append(json.dumps({"job": job, "id": [name, word]}))
            del owner[word]
            if word in SCHEMA["definitions"].get(name, SCHEMA)["properties"]:
                known.add((name, word))
    answers = map(json.loads, lab.call("batch", stdin="\n".join(requests).encode(), status=1).stdout.splitlines())
    taken = {tuple(answer["id"]) for answer in answers if f'has no key "{answer["id"][1]}"' not in answer["message"]}
    equal(taken ^ known, set())


@release_only
def test_the_schema_takes_the_example_jobs_and_not_a_misspelt_one(lab):
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    validator = jsonschema.Draft7Validator(SCHEMA)
    for path in [*ROOT.glob("jobs/*.json"), *ROOT.glob("tests/jobs/*.json")]:
        if path.name != "job.schema.json":
            validator.validate(json.loads(re.sub(r'("(?:\\.|[^"])*")|//.*', r"\1", path.read_text())))
    for job in (adding_one({"cuont": 1}), adding_one(steps=[{"copy": "v"}]), adding_one(target="vulkan2")):
        assert not validator.is_valid(job)
