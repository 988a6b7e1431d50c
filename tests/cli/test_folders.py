"""What goes into a snapshot. No server is needed."""

import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from roost import RoostError
from roost.folders import entries_of
from roost.snapshots import pack
from scheduler.formats import folder_archive

LIMITS = {"bytes": 20_000, "unpackedBytes": 100_000, "entries": 20}


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def names(folder="."):
    return [entry.name for entry in entries_of(Path(folder)) if not entry.name.endswith("ignore")]


def git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


def packed(limits=LIMITS):
    return pack(Path(), limits, lambda *_: None)


@pytest.mark.parametrize("is_repository", [True, False])
def test_ignore_rules_work_alike_with_and_without_git(is_repository):
    if is_repository:
        git("init")
    write({".gitignore": "*.log\n!keep.log\n/data/\nbuild/\n.env\n", "src/.gitignore": "*.tmp\n!debug.log\n"})
    kept = ["a.tmp", "keep.log", "my notes é.txt", "src/build", "src/data/x", "src/debug.log", "train.py"]
    ignored = [".env", "run.log", "data/x", "build/keep.log", "src/a.tmp", "src/deep/run.log"]
    useless = ["src/__pycache__/x.pyc", "env/pyvenv.cfg", "env/bin/python"]
    write(dict.fromkeys([*kept, *ignored, *useless], ""))
    os.mkfifo("pipe")
    assert names() == kept


def test_in_a_repository_git_has_the_last_word_even_from_a_subfolder(project):
    git("init")
    write({".gitignore": "*.json\n", ".git/info/exclude": "private\n"})
    write(
        dict.fromkeys(["sub/config.json", "sub/result.json", "sub/private", "sub/new.py", "sub/gone.py"], "")
    )
    git("add", "--force", "sub/config.json", "sub/gone.py")
    Path("sub/gone.py").unlink()
    git("init", "sub/lib")
    write({"sub/lib/.gitignore": "*.o\n", "sub/lib/a.o": "", "sub/lib/a.json": ""})
    assert names("sub") == ["config.json", "lib/a.json", "new.py"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_roostignore_overrules_git_however_it_was_saved(encoding):
    git("init")
    write({".gitignore": "generated/\n", ".roostignore": "docs/\r\n!generated/\r\n".encode(encoding)})
    write(dict.fromkeys(["docs/a.md", "generated/b.py", "c.py"], ""))
    assert names() == ["c.py", "generated/b.py"]


def test_a_home_folder_is_never_sent(tmp_path):
    write({"other/.ssh/config": ""})
    for folder in (tmp_path, tmp_path.parent, Path("other")):
        with pytest.raises(RoostError, match="would take your keys along"):
            names(folder)


def test_the_same_content_has_the_same_digest_and_unpacks_as_it_was(tmp_path):
    long_name = "deep/" + "é" * 100
    write({"run.sh": "#!/bin/sh", long_name: "x"})
    Path("run.sh").chmod(0o700)
    Path("data").symlink_to("/mnt/elsewhere")
    with packed() as first:
        first.file.seek(0)
        (archive := tmp_path / "a.tar.gz").write_bytes(first.file.read())
    os.utime("run.sh", (1, 1))
    with packed() as touched:
        assert touched.snapshot == first.snapshot
    write({"run.sh": "changed"})
    with packed() as changed:
        assert changed.snapshot.digest != first.snapshot.digest

    assert folder_archive.check(archive, 100) == first.snapshot.files == 3
    (copy := tmp_path / "copy").mkdir()
    folder_archive.unpack(archive, copy)
    assert os.readlink(copy / "data") == "/mnt/elsewhere"
    assert ((copy / long_name).read_text(), (copy / "run.sh").stat().st_mode & 0o777) == ("x", 0o755)
    with tarfile.open(archive) as tar:
        assert {(each.uid, each.uname) for each in tar} == {(0, "")}


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"data/a": bytes(200_000)}, r"has 195.3 KiB.*largest parts: data/ \(195.3 KiB\)"),
        ({"noise": os.urandom(90_000)}, "over 19.5 KiB when packed.*noise"),
        ({f"many/{number}": "" for number in range(30)}, "over 20 files.*many/ alone has 20 or more"),
    ],
)
def test_a_folder_over_a_limit_is_refused_with_what_fills_it(files, complaint):
    write(files)
    with pytest.raises(RoostError, match=complaint), packed():
        pass
