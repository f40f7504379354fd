"""The named data sets' official formats, on miniature copies, and downloads from loopback."""

import gzip
import hashlib
import http.server
import io
import pickle
import tarfile
import threading
import zipfile

import numpy as np
import pytest
from conftest import FULL_DATA, blobs
from PIL import Image
from scipy.io import savemat

from svdcl.data import catalog
from svdcl.data.dataset import DataSource
from svdcl.data.load import load_dataset
from svdcl.errors import InputError

X, Y = blobs(40, (28, 28), 10)
IDX = dict(
    zip(
        (f"{name}-ubyte" for name in catalog.IDX_FILES),
        [
            bytes(16) + X[:30].tobytes(),
            bytes([0] * 8 + [*Y[:30]]),
            bytes(16) + X[30:].tobytes(),
            bytes([0] * 8 + [*Y[30:]]),
        ],
        strict=True,
    )
)
COLOUR = np.random.default_rng(0).integers(256, size=(30, 3, 32, 32), dtype=np.uint8)


def expect(monkeypatch, name, contents):
    monkeypatch.setitem(catalog.MD5, name, [hashlib.md5(content).hexdigest() for content in contents])


@pytest.fixture
def mirror(monkeypatch):
    """A server on loopback that stands in for MNIST's mirrors."""
    expect(monkeypatch, "mnist", IDX.values())

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            body = gzip.compress(b"\0\0other" if server.fault == "wrong" else IDX[self.path[1:-3]])
            self.send_response(404 if server.fault == "absent" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:100] if server.fault == "short" else body)

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.fault, server.requests = None, 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setitem(catalog.MIRRORS, "mnist", [f"http://127.0.0.1:{server.server_port}/"])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SVDCL_OFFLINE")
    yield server
    server.shutdown()
    server.server_close()


def test_a_download_is_verified_and_made_once(mirror, tmp_path):
    for _ in range(2):
        assert np.array_equal(load_dataset(DataSource("MNIST", tmp_path)).train.x[:, 0], X[:30])
    assert mirror.requests == 4


@pytest.mark.parametrize("fault", ["short", "wrong", "absent", "offline"])
def test_a_failed_download_leaves_nothing_and_says_how_to_supply_the_data(mirror, fault, tmp_path, svdcl):
    mirror.fault = fault
    flags = ["--offline"] * (fault == "offline")
    message = svdcl("run", "--dataset", "mnist", "--data-dir", tmp_path / "d", *flags, status=2).err
    assert all(text in message for text in (*IDX, str(tmp_path / "d" / "mnist"), "--data-dir"))
    assert not [path for path in (tmp_path / "d").rglob("*") if path.is_file()]
    assert mirror.requests == (fault != "offline")


def test_unzipped_files_in_torchvisions_layout_are_found_and_other_data_is_not_taken(monkeypatch, tmp_path):
    (folder := tmp_path / "MNIST" / "raw").mkdir(parents=True)
    for name, content in IDX.items():
        (folder / name).write_bytes(content)
    with pytest.raises(InputError, match="is not mnist"):
        load_dataset(DataSource("mnist", tmp_path))
    expect(monkeypatch, "mnist", IDX.values())
    assert load_dataset(DataSource("mnist", tmp_path)).test.y.tolist() == Y[30:].tolist()


@pytest.mark.parametrize(
    ("name", "archive", "folder", "batches", "key"),
    [
        (
            "cifar10",
            "cifar-10-python",
            "cifar-10-batches-py",
            [*(f"data_batch_{n}" for n in "12345"), "test_batch"],
            "labels",
        ),
        ("cifar100", "cifar-100-python", "cifar-100-python", ["train", "test"], "fine_labels"),
    ],
)
def test_cifar_is_unpickled_only_after_its_checksum(
    name, archive, folder, batches, key, monkeypatch, tmp_path
):
    rows = np.array_split(np.arange(30), len(batches))
    contents = [pickle.dumps({"data": COLOUR[r].reshape(len(r), -1), key: (r % 5).tolist()}) for r in rows]
    with tarfile.open(tmp_path / f"{archive}.tar.gz", "w:gz") as tar:
        for member, content in [*zip(batches, contents, strict=True), ("../../escaped", b"x")]:
            info = tarfile.TarInfo(f"{folder}/{member}")
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    with monkeypatch.context() as patch, pytest.raises(InputError, match="damaged"):
        patch.setattr(pickle, "loads", pytest.fail)
        load_dataset(DataSource(name, tmp_path))
    expect(monkeypatch, name, contents)
    loaded = load_dataset(DataSource(name, tmp_path))
    assert np.array_equal(np.concatenate([loaded.train.x, loaded.test.x]), COLOUR)
    assert loaded.test.y.tolist() == (rows[-1] % 5).tolist()
    assert not list(tmp_path.parent.rglob("escaped"))


def test_svhn_calls_zero_ten(monkeypatch, tmp_path):
    files = [tmp_path / f"{part}_32x32.mat" for part in ("train", "test")]
    for file, images in zip(files, (COLOUR[:20], COLOUR[20:]), strict=True):
        savemat(file, {"X": images.transpose(2, 3, 1, 0), "y": np.arange(len(images))[:, None] % 10 + 1})
    expect(monkeypatch, "svhn", [file.read_bytes() for file in files])
    loaded = load_dataset(DataSource("svhn", tmp_path))
    assert np.array_equal(loaded.test.x, COLOUR[20:]) and loaded.test.y.tolist() == [*range(1, 10), 0]


def test_core50_tests_on_sessions_3_7_and_10(monkeypatch, tmp_path):
    with zipfile.ZipFile(tmp_path / "core50_128x128.zip", "w") as archive:
        for session in range(1, 12):
            for item in (1, 2, 10):
                with archive.open(
                    f"core50_128x128/s{session}/o{item}/C_{session:02}_{item:02}_000.png", "w"
                ) as file:
                    Image.new("RGB", (4, 4), (session, item, 0)).save(file, "PNG")
        archive.extractall(tmp_path / "unzipped")
    with pytest.raises(InputError, match="is not core50"):
        load_dataset(DataSource("core50", tmp_path))
    monkeypatch.setattr(catalog, "CORE50_FRAMES", 33)
    loaded = load_dataset(DataSource("CORe50", tmp_path))
    assert set(loaded.test.x[:, 0, 0, 0]) == {3, 7, 10} and len(loaded.train.y) == 24
    assert [int(loaded.classes[y]) + 1 for y in loaded.test.y] == loaded.test.x[:, 1, 0, 0].tolist()
    assert isinstance(loaded.train.x.base, np.memmap)
    assert load_dataset(DataSource(str(tmp_path / "unzipped"))).fingerprint == loaded.fingerprint


def test_fashion_mini_is_balanced(mini):
    assert (
        np.bincount(mini.train.y).tolist() == [500] * 10 and np.bincount(mini.test.y).tolist() == [100] * 10
    )


@pytest.mark.parametrize(("name", "sizes"), [("mnist", (60_000, 10_000)), ("notmnist", (14_980, 3_744))])
def test_the_full_data(name, sizes):
    if not (FULL_DATA / name).exists():
        pytest.skip("needs the full data in SVDCL_DATA_DIR")
    loaded = load_dataset(DataSource(name, FULL_DATA))
    assert (len(loaded.train.y), len(loaded.test.y)) == sizes
    assert not set(map(bytes, loaded.train.x)) & set(map(bytes, loaded.test.x))
