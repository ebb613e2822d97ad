"""Opening the records, in whichever format the course was stored."""

from collections.abc import Iterator
from contextlib import contextmanager

from clusterlab.core.course import Course
from clusterlab.migrations.course import migrate_course
from clusterlab.storage.records import Records, lock_records, read_records, write_records


def load_records(course: Course) -> Records:
    migrate_course(course)
    return read_records(course)


@contextmanager
def edit_records(course: Course) -> Iterator[Records]:
    """One transaction. Nothing is stored if the block raises."""
    migrate_course(course)
    with lock_records(course):
        records = read_records(course)
        yield records
        write_records(course, records)
