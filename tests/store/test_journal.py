import copy
import errno
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import PureWindowsPath

import numpy as np
import pytest

from fewtrials.atomic import replacing
from fewtrials.errors import FewtrialsError
from fewtrials.store import journal as journal_module
from fewtrials.store.entry import START, Entry
from fewtrials.store.journal import Journal, address


def create(path, body):
    return Journal.create(path, Entry.of(START, "define", body), None)


def append(journal, after, body):
    mark = after if isinstance(after, tuple) else journal.read()[after - 1].mark
    return journal.append(mark, Entry.of(mark, "plan", body))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a ?#%41.study"


@pytest.fixture(params=["file", "memory"])
def journal(request, path):
    return create(path if request.param == "file" else None, {"a": [6, 6.0, "µ"]})


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def test_entries_come_back_in_order(journal):
    assert append(journal, 1, [1])
    assert not append(journal, 1, [2])
    assert repr(journal.read()[0].body) == "{'a': [6, 6.0, 'µ']}"
    assert journal.read(journal.read()[0].mark) == copy.deepcopy(journal).read()[1:]
    assert journal.read()[1].body == [1]


def test_of_several_threads_one_wins(journal):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: append(journal, 1, number), range(8)))
    assert [entry.body for entry in journal.read()[1:]] == [won.index(True)]
    assert sum(won) == 1


@pytest.mark.parametrize("links", [True, False])
def test_one_file_is_created_and_never_over_another(path, monkeypatch, links):
    def no_links(*_):
        raise PermissionError(errno.EPERM, "not supported")

    if not links:
        monkeypatch.setattr(os, "link", no_links)
    append(create(path, 1), 1, 2)
    with pytest.raises(FewtrialsError, match="already exists"):
        create(path, 3)
    assert [entry.body for entry in Journal.open(path, None).read()] == [1, 2]
    assert list(path.parent.iterdir()) == [path]


def test_a_missing_file_or_folder(path):
    with pytest.raises(FewtrialsError, match="no study at"):
        Journal.open(path, None)
    with pytest.raises(FewtrialsError, match=r"folder .* does not exist"):
        create(path / "b.study", 1)
    assert not list(path.parent.iterdir())


def test_the_working_directory_may_change(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    journal = create("a.study", 1)
    monkeypatch.chdir(tmp_path.parent)
    assert append(journal, 1, 2)


def test_a_file_that_was_swapped_for_a_copy_that_went_another_way_is_not_used(path):
    journal = create(path, 1)
    copied = shutil.copy(path, path.with_name("copy"))
    append(journal, 1, "ours")
    mark, other = journal.read()[-1].mark, Journal.open(copied, None)
    append(other, 1, "theirs")
    append(other, 2, "more")
    os.replace(copied, path)
    for use in (lambda: append(journal, mark, 3), lambda: journal.read(mark)):
        with pytest.raises(FewtrialsError, match="replaced"):
            use()


@pytest.mark.parametrize("size", [5, 5000])
def test_arrays_come_back_as_they_were(size):
    arrays = {
        "ints": np.arange(size) * -(2**40),
        "codes": np.arange(size) % 129,
        "floats": np.full((size, 2), [0.1, np.nan]),
    }
    for name, back in Entry.of(START, "results", arrays | {"$array": ["text"]}).body.items():
        np.testing.assert_array_equal(
            np.array(back, arrays[name].dtype) if name in arrays else back, arrays.get(name, ["text"])
        )


def test_a_network_share_has_an_address_that_sqlite_takes():
    assert (
        address(PureWindowsPath(r"\\server\share\a b.study")) == "file:////server/share/a%20b.study?mode=rw"
    )
    assert address(PureWindowsPath(r"C:\a.study")) == "file:///C:/a.study?mode=rw"


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes().replace(b"45.5", b"46.5")),
        lambda path: os.truncate(path, path.stat().st_size // 2),
        lambda path: execute(path, "DELETE FROM entries WHERE sequence = 2"),
        lambda path: execute(path, "DROP TABLE entries"),
    ],
)
def test_damage_is_noticed(path, damage):
    journal = create(path, 1)
    assert append(journal, 1, [45.5])
    assert append(journal, 2, list(range(5000)))
    damage(path)
    with pytest.raises(FewtrialsError, match="damaged"):
        Journal.open(path, None).read()


def test_a_lock_that_is_never_lifted(path, monkeypatch):
    journal = create(path, 1)
    mark = journal.read()[0].mark
    monkeypatch.setattr(journal_module, "WAIT_SECONDS", 0.01)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(FewtrialsError, match="another program has locked it"):
            append(journal, mark, 2)


def test_a_failed_replacement_leaves_the_old_file(path):
    def write_until_full():
        with replacing(path) as temporary:
            temporary.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")

    path.write_text("old")
    with pytest.raises(FewtrialsError, match="disk is full"):
        write_until_full()
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_replacing_keeps_links_and_modes_and_spares_pipes(tmp_path):
    target, link, pipe = tmp_path / "target", tmp_path / "link", tmp_path / "pipe"
    target.touch(0o600)
    link.symlink_to(target)
    with replacing(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)
    os.mkfifo(pipe)
    with pytest.raises(FewtrialsError, match="not an ordinary file"), replacing(pipe):
        pass
