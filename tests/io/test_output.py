import os
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from drawn import contents_of
from filelock import FileLock

from tagseg.audit import Finding, write_audit
from tagseg.errors import TagsegError
from tagseg.io.atomic import new_file
from tagseg.io.output import new_folder
from tagseg.io.tables import table_rows


def write(target, text, names=("masks/a.png",), kind="run", inputs=()):
    with new_folder(target, kind, inputs=inputs) as output:
        for name in names:
            (output.draft / name).parent.mkdir(parents=True, exist_ok=True)
            (output.draft / name).write_text(text)


@pytest.fixture
def run(tmp_path):
    write(tmp_path / "run", "old")
    return tmp_path / "run"


def refused(run, match, **how):
    before = contents_of(run.parent)
    with pytest.raises(TagsegError, match=match):
        write(run, "new", **how)
    assert contents_of(run.parent) == before


def test_a_refit_replaces_its_own_files_and_keeps_the_users(run):
    (run / "masks/notes.txt").write_text("mine")
    (run / "later").mkdir()
    (run / "link").symlink_to(run.parent, target_is_directory=True)
    for _ in range(2):
        write(run, "new", ["masks/b.png"])
    assert {path.name: path.read_text() for path in (run / "masks").iterdir()} == {"b.png": "new", "notes.txt": "mine"}
    assert (run / "later").is_dir()
    assert (run / "link").is_symlink()
    assert list(run.parent.iterdir()) == [run]


def test_a_foreign_folder_or_file_is_refused(run):
    (run / ".tagseg").unlink()
    refused(run, "did not write it")
    refused(run / "masks/a.png", "did not write it")


def test_another_kind_of_output_is_refused(run):
    refused(run, "holds a tagseg run", kind="model")


def test_an_edited_mask_is_not_lost(run):
    (run / "masks/a.png").write_text("edited")
    refused(run, "a.png was changed")


def test_a_users_file_in_the_way_is_not_lost(run):
    (run / "masks/b.png").write_text("mine")
    refused(run, "b.png is yours", names=["masks/b.png"])


@pytest.mark.parametrize("name", ["run", "run/masks", "run/masks/a.png", "link/masks/a.png"])
def test_an_input_that_would_be_replaced_is_refused(run, name):
    (run.parent / "link").symlink_to(run, target_is_directory=True)
    refused(run, "is an input", inputs=[run.parent / name])


def test_a_second_writer_is_refused(run):
    with new_folder(run, "run"), pytest.raises(TagsegError, match="Another tagseg"):
        write(run, "new")


@pytest.fixture(params=["posix", "windows"])
def on_release(request, monkeypatch):
    """Functions to call just after the next release of a lock. As on Windows, a held lock may refuse deletion."""
    held, calls, unlink = [], [], os.unlink

    @contextmanager
    def lock(path, timeout):
        with FileLock(path, timeout=timeout):
            held.append(path)
            try:
                yield
            finally:
                held.remove(path)
        while calls:
            calls.pop()()

    def refusing(path, **how):
        if held and Path(path).name == "lock":
            raise PermissionError(13, "The file is being used by another process")
        unlink(path, **how)

    monkeypatch.setattr("tagseg.io.output.FileLock", lock)
    if request.param == "windows":
        monkeypatch.setattr(os, "unlink", refusing)
    return calls


def test_no_work_folder_is_left(run, on_release):
    write(run, "new")
    refused(run, "holds a tagseg run", kind="model")
    assert list(run.parent.iterdir()) == [run]


def test_a_writer_that_starts_as_another_ends_keeps_its_lock_and_its_draft(run, on_release):
    with ExitStack() as second:
        on_release.append(lambda: (second.enter_context(new_folder(run, "run")).draft / "a").write_text("second"))
        write(run, "first")
        refused(run, "Another tagseg")
    assert (run / "a").read_text() == "second" and list(run.parent.iterdir()) == [run]


def test_a_failure_keeps_the_old_run_and_the_checkpoints_of_the_same_work(run):
    before = contents_of(run)
    with pytest.raises(KeyboardInterrupt), new_folder(run, "run") as output:
        (output.checkpoints("a") / "step").touch()
        (output.draft / "half").touch()
        raise KeyboardInterrupt
    assert contents_of(run) == before
    with new_folder(run, "run") as output:
        assert (output.checkpoints("a") / "step").exists()
        assert not any(output.checkpoints("b").iterdir())
        assert not any(output.draft.iterdir())


def test_a_failure_between_the_two_renames_puts_the_old_run_back(run, monkeypatch):
    rename = Path.rename

    def failing(path, target):
        if path.name == "new":
            raise OSError(28, "No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    refused(run, "No space left")


def test_a_kill_between_the_two_renames_is_undone_by_the_next_command(run):
    before = contents_of(run)
    (work := run.with_name(".run.tagseg-work")).mkdir()
    run.rename(work / "old")
    with new_folder(run, "run"):
        assert contents_of(run) == before


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), new_file(tmp_path / "a") as draft:
        draft.write_text("ne")
        raise OSError("full")
    assert contents_of(tmp_path) == {"a": b"old"}


def test_the_audit_is_surest_first_and_gives_names_back_as_they_were(tmp_path):
    names = ["=1+1", "'=a", "two\nlines", 'é,"x"', "not utf-8 \udcff"]
    write_audit(tmp_path / "a.csv", [Finding(n, n, "missing", k / 8, (0, 1, 2, 3)) for k, n in enumerate(names)])
    rows = list(table_rows(tmp_path / "a.csv"))
    assert [row["file"] for row in rows] == names[::-1]
    assert (rows[0]["score"], rows[0]["box"]) == ("0.5", "0 1 2 3")
