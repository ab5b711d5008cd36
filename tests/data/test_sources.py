import hashlib
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pooch
import pytest
from small_trial import mapping, study, visits

from jointdyn.data.prepare import prepare
from jointdyn.data.sources import RawFile, data_slice, locate, raw_files
from jointdyn.errors import InputError
from jointdyn.study.load import load_study
from jointdyn.study.parts import Event, Marker

CONTENT = b"id,day\n1,0\n"
DIGEST = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200 if self.path == "/t.csv" else 404)
            self.end_headers()
            self.wfile.write(CONTENT)

    monkeypatch.delenv("JOINTDYN_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{running.server_port}", requests
        running.shutdown()


def test_a_public_file_is_downloaded_once(server):
    address, requests = server
    file = RawFile("t.csv", url=f"{address}/t.csv", sha256=DIGEST)
    assert locate(file).read_bytes() == locate(file).read_bytes() == CONTENT
    assert requests == ["/t.csv"]


@pytest.mark.parametrize(
    ("name", "digest", "words"), [("t.csv", "0" * 64, "SHA-256"), ("gone", DIGEST, "be fetched")]
)
def test_a_failed_download_leaves_nothing(server, tmp_path, name, digest, words):
    with pytest.raises(InputError, match=f"{words}.*JOINTDYN_DATA"):
        locate(RawFile(name, url=f"{server[0]}/{name}", sha256=digest))
    assert not list((tmp_path / "cache").iterdir())


def test_a_local_copy_comes_first_and_is_checked(server, tmp_path, monkeypatch):
    monkeypatch.setenv("JOINTDYN_DATA", str(tmp_path))
    file = RawFile("t.csv", url=f"{server[0]}/t.csv", sha256=DIGEST)
    (tmp_path / "t.csv").write_bytes(CONTENT)
    assert (locate(file), server[1]) == (tmp_path / "t.csv", [])
    (tmp_path / "t.csv").write_bytes(CONTENT + b"2,0\n")
    with pytest.raises(InputError, match="differs from the published file"):
        locate(file)


def test_the_slice_follows_the_data_and_not_the_model(tmp_path):
    base = data_slice(study())
    assert data_slice(study(seed=5, viral={"error": "skew_t"}, cd4={"random": "1"})) == base
    assert data_slice(study(data={"visits": "../renamed.txt"})) == base
    moved = load_study(mapping(), tmp_path)
    assert data_slice(moved) == base
    assert raw_files(moved)["visits"].path == tmp_path / "visits.csv"
    for changes in (
        {"viral": {"lower_limit": 40}},
        {"viral": {"censored_below": "cens == 1"}},
        {"viral": {"at_limit": "censored"}},
        {"event": {"covariates": "arm + age + site"}},
        {"cd4": {"fixed": "time"}},
        {"event": {"terminal": False}},
        {"data": {"rules": {"after_event": "drop"}}},
    ):
        assert data_slice(study(**changes)) != base


@pytest.mark.parametrize(
    "event",
    [{"entry": "age / 10"}, {"time": None, "status": None, "first_decrease": "cd4 / cd8"}],
)
def test_the_slice_holds_every_key_that_preparation_reads(event, monkeypatch):
    given, read = study(event=event), set()

    def spy(section, key):
        if key in type(section).model_fields and ".data." in sys._getframe(1).f_globals["__name__"]:
            read.add((type(section), key))
        return object.__getattribute__(section, key)

    with monkeypatch.context() as patch:
        for section in (Marker, Event):
            patch.setattr(section, "__getattribute__", spy)
        prepare(given, {"visits": visits()})
    held = data_slice(given)
    keys = {(Marker, key) for key in held["markers"][0]} | {(Event, key) for key in held["event"]}
    assert (Marker, "at_limit") in read and read <= keys | {(Event, "causes")}
