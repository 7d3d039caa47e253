"""make install, uninstall, dist and deb, and the completions that they install."""
import json
import shlex
import shutil

from lab import ROOT, Unavailable, equal, release_only

SAXPY = '{"y": [12, 24, 36, 48]}\n'


def make(lab, goals, flags="-s"):
    # Under make test, the outer make's flags would reach this one.
    return lab.shell(f"env -u MAKEFLAGS -u MAKELEVEL make {flags} -C '{ROOT}' BUILD='{lab.setup.build}' {goals}")


def run_installed(lab, prefix):
    equal(lab.shell(f"'{prefix}/bin/vkrun' '{prefix}/share/vkrun/jobs/saxpy.json'"), SAXPY)
    lab.shell(f"'{prefix}/bin/vkrun' test '{prefix}/share/vkrun/jobs'")


@release_only
def test_install_and_uninstall(lab):
    places = f"DESTDIR='{lab.folder}/a b' PREFIX=/opt"
    lab.save("a b/opt/share/vkrun/jobs/mine.json", "{}")
    make(lab, f"install {places}")
    run_installed(lab, "a b/opt")
    manual = ("man/man1/vkrun.1", "man/man5/vkrun-job.5", "doc/vkrun/changelog.md")
    for name in (*manual, "vkrun/jobs/job.schema.json", "zsh/site-functions/_vkrun"):
        assert lab.path(f"a b/opt/share/{name}").stat().st_size, name
    make(lab, f"uninstall {places}")
    equal(lab.shell("find . -type f"), "./a b/opt/share/vkrun/jobs/mine.json\n")


@release_only
def test_the_build_is_brief_and_tells_editors_its_commands(lab):
    target = f"BUILD='{lab.folder}' '{lab.folder}/src/base/map.c.o'"
    equal(make(lab, target, "--no-print-directory").splitlines()[1:], ["compile src/base/map.c"])
    assert "-std=gnu11" in make(lab, f"{target} V=1", "-W src/base/map.c")
    assert all(goal in make(lab, "help") for goal in ("demo", "install", "lint", "V=1"))
    make(lab, f"BUILD='{lab.folder}' '{lab.folder}/compile_commands.json'")
    commands = {entry["file"]: entry for entry in json.loads(lab.path("compile_commands.json").read_text())}
    assert {str(path.relative_to(ROOT)) for path in ROOT.glob("src/*/*.c")} <= set(commands)
    main = commands["src/cli/main.c"]
    lab.shell(f"cd {shlex.quote(main['directory'])} && {main['command']} -fsyntax-only")


@release_only
def test_the_package_runs_its_examples(lab):
    if not shutil.which("dpkg-shlibdeps"):
        raise Unavailable("there is no dpkg-shlibdeps")
    if lab.env.get("TOOLCHAIN") == "current":
        assert "cannot depend on" in make(lab, "deb 2>&1 || true")
        return
    make(lab, f"deb PACKAGES='{lab.folder}'")
    depends = lab.shell("dpkg-deb --extract *.deb root && dpkg-deb --field *.deb Depends")
    assert all(name in depends for name in ("libvulkan1", "libcjson1", "libspng0", "vulkan-icd")), depends
    run_installed(lab, "root/usr")


@release_only
def test_the_archive_builds_and_runs_without_its_source(lab):
    make(lab, f"dist PACKAGES='{lab.folder}'")
    lab.shell('tar xf *.tar.gz && env -u MAKEFLAGS make -s -j2 -C vkrun-*/ install CFLAGS=-O0 PREFIX="$PWD/usr"')
    lab.shell("rm -r vkrun-*")
    run_installed(lab, "usr")


@release_only
def test_completions_offer_each_command_its_own_options(lab):
    lab.shell("for shell in bash zsh fish; do vkrun --completion $shell >$shell.txt; done; zsh -n zsh.txt")
    for line, offered in {
        "te": ["test"],
        "test --sh": ["--shard"],
        "--st": ["--stream"],
        "init --s": [],
    }.items():
        words = f"COMP_WORDS=(vkrun {line}); COMP_CWORD={len(line.split())}"
        equal(lab.shell(f"set +e; . bash.txt; {words}; _vkrun; echo ${{COMPREPLY[@]}}").split(), offered)
        fish = lab.shell(f"HOME=$PWD fish -c 'source fish.txt; complete -C \"vkrun {line}\"; true' | cut -f1").split()
        equal([word for word in fish if word.startswith(line.split()[-1])], offered)
