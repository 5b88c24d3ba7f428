"""What only a gallery on a server can suffer."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from support import COLLINS, HOPPER

from sameface import Gallery
from sameface.errors import EnrolmentError, GalleryError, UnknownPersonError


@pytest.fixture
def gallery(postgres_url, verifier):
    with Gallery(postgres_url, verifier) as opened:
        opened.enroll("Eileen Collins", COLLINS)
        opened.enroll("Grace Hopper", HOPPER)
        yield opened


@pytest.fixture
def admin(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


def table_file(admin):
    admin.execute("CHECKPOINT")
    return admin.execute("SELECT pg_read_binary_file(pg_relation_filepath('sameface_templates'))").fetchone()[0]


def test_forget_waits_for_older_transactions_and_then_leaves_no_name(gallery, admin, monkeypatch):
    with monkeypatch.context() as patch, admin.transaction():
        patch.setattr("sameface.gallery.postgres._WAIT_SECONDS", 0.5)
        admin.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        with pytest.raises(GalleryError, match="traces may remain"):
            gallery.forget("Eileen Collins")
    assert b"Eileen Collins" in table_file(admin)
    with pytest.raises(UnknownPersonError):
        gallery.forget("Eileen Collins")
    assert [name in table_file(admin) for name in (b"Eileen Collins", b"Grace Hopper")] == [False, True]


def test_forget_by_a_role_that_cannot_rewrite_the_table_says_so(gallery, admin, postgres_url):
    role = f"sameface_{uuid.uuid4().hex}"
    admin.execute(f"CREATE ROLE {role}; GRANT SELECT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}")
    try:
        with Gallery(f"{postgres_url}&options=-crole%3D{role}") as limited, pytest.raises(GalleryError, match="owner"):
            limited.forget("Eileen Collins")
    finally:
        admin.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_restart_costs_no_request(gallery, admin, monkeypatch):
    gallery._store.database._pool.resize(8, 8)
    gallery._store.database._pool.wait()
    admin.execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    monkeypatch.setattr("sameface.gallery.postgres._WAIT_SECONDS", 5)
    assert len(gallery.people()) == 2


def test_a_writer_sees_what_was_enrolled_while_it_waited(postgres_url, verifier, admin):
    strict = f"{postgres_url}&options=-cdefault_transaction_isolation%3Dserializable"
    collins, hopper = verifier.templates([COLLINS, HOPPER])
    with Gallery(strict, verifier) as first, ThreadPoolExecutor(1) as pool:
        with first._store.rows(write=True) as rows:
            second = Gallery(strict, verifier)  # Opening does not wait for a writer.
            rows.add([("Eileen", 0, collins.raw)])
            waiting = pool.submit(second.enroll, "Eileen", hopper)
            blocked = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
            while not (waiting.done() or admin.execute(blocked).fetchone()):
                pass
        with second, pytest.raises(EnrolmentError, match="does not match"):
            waiting.result()
