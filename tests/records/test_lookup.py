"""Finding a job's files in the record store."""

import os

from histories import T, file

from sgetools.gridengine.task_key import TaskKey
from sgetools.records.abort_reason import dump_record
from sgetools.records.allocations import dump_allocation, read_allocation
from sgetools.records.lookup import StoreIndex, find_files
from sgetools.records.store import ALLOCATION_SUFFIX, RecordStore


def test_an_attempt_that_the_first_release_filed_under_two_host_names_is_one(tmp_path):
    store = RecordStore(str(tmp_path))
    for each in (file("signal"), file("signal", host="n1.example.org"), file("signal", (70, 80, 90))):
        store.write(store.path_of(os.path.basename(each.path)), dump_record(each.record))
    assert [found.end_time - T for found in find_files(store, 7, None, [])] == [70, 90]


def test_an_allocation_is_its_own_attempts(tmp_path):
    store = RecordStore(str(tmp_path))
    for dispatched, slots in ((10, {"a": 2, "b": 2}), (90, {"c": 1, "a": 3})):
        store.write(store.path_of(f"7-1-{dispatched}000-a{ALLOCATION_SUFFIX}"), dump_allocation(slots))
    found = [read_allocation(store, TaskKey(7, 1), *times) for times in ((0, 70), (0, 200), (100, 200))]
    assert [list(slots.items()) for slots in found] == [[("a", 2), ("b", 2)], [("c", 1), ("a", 3)], []]


def test_the_index_lists_a_jobs_directory_once_however_many_attempts_ask(tmp_path):
    store = RecordStore(str(tmp_path))
    store.write(path := store.path_of("7-1-10000-n1"), b"")
    index = StoreIndex(store, [])
    assert index.paths_of(7) == index.paths_of(7, 1) == [path]
    os.unlink(path)
    assert index.paths_of(7) == index.paths_of(7, 1) == [path]
