"""Annotations for GitHub Actions."""
import re

from lab import adding_one, equal


def annotated(lab, folder, path, workspace=""):
    log = lab.shell(f"cd {folder} && GITHUB_ACTIONS=true GITHUB_WORKSPACE={workspace} vkrun test {path}", status=1)
    return re.findall(r"^::error file=(.*?),line=", log, re.MULTILINE)


def test_paths_start_at_the_root_of_the_repository(lab):
    lab.save("work/repo/lib/tests/a.json", adding_one({"data": [1], "expect": [3]}))
    lab.save("work/repo/lib/tests/b.json", {"shader": "../bad.comp", "dispatch": 1, "buffers": {"v": {"expect": [1]}}})
    lab.save("work/repo/lib/bad.comp", "#version 450\nvoid main() { nothing; }\n")
    lab.path("link").symlink_to("work/repo")
    expected = ["lib/tests/a.json", "lib/bad.comp"]
    for workspace in ("work/repo", "work/repo/", "link"):
        equal(annotated(lab, "work/repo/lib/tests", ".", f"{lab.folder}/{workspace}"), expected)
    lab.save("work/repo/.git/HEAD", "")
    lab.save("work/repo/lib/.git", "gitdir: ../.git/modules/lib")
    for folder, path in (("work/repo/lib", "./tests"), (".", "link"), ("/", lab.path("work"))):
        equal(annotated(lab, folder, path, lab.path("work")), expected)
        equal(annotated(lab, folder, path), expected)
