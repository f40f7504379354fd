"""The named data sets: where each comes from, and how its official files are read."""

import gzip
import hashlib
import pickle
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from svdcl.data.assemble import Array, Examples, assemble
from svdcl.data.cache import stamp
from svdcl.data.dataset import Dataset, DataSource
from svdcl.data.download import Locator, Remote
from svdcl.data.folders import is_content, list_images, read_files, read_folder
from svdcl.data.images import Files, Size, read_images
from svdcl.data.npz import read_npz
from svdcl.errors import InputError

FASHION_CLASSES = (
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
)
IDX_FILES = ("train-images-idx3", "train-labels-idx1", "t10k-images-idx3", "t10k-labels-idx1")
MIRRORS = {
    "mnist": ["https://ossci-datasets.s3.amazonaws.com/mnist/", "http://yann.lecun.com/exdb/mnist/"],
    "fashion-mnist": ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"],
    "notmnist": [
        "https://commondatastorage.googleapis.com/books1000/",
        "http://yaroslavvb.com/upload/notMNIST/",
    ],
    "cifar10": ["https://www.cs.toronto.edu/~kriz/"],
    "cifar100": ["https://www.cs.toronto.edu/~kriz/"],
    "svhn": ["http://ufldl.stanford.edu/housenumbers/"],
    "core50": ["http://bias.csr.unibo.it/maltoni/download/core50/"],
}
MD5 = {
    # IDX files, unzipped, in the order of IDX_FILES
    "mnist": [
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
    ],
    "fashion-mnist": [
        "f4a8712d7a061bf5bd6d2ca38dc4d50a",
        "9018921c3c673c538a1fc5bad174d6f9",
        "8181f5470baa50b63fa0f6fddb340f0a",
        "15d484375f8d13e6eb1aabb0c3f46965",
    ],
    # the training batches, then the test batch
    "cifar10": [
        "c99cafc152244af753f735de768cd75f",
        "d4bba439e000b95fd0a9bffe97cbabec",
        "54ebc095f3ab1f0389bbae665268c751",
        "634d18415352ddfa80567beed471001a",
        "482c414d41f54cd18b22e5b47cb7c3cb",
        "40351d587109b95175f43aff81a1287e",
    ],
    "cifar100": ["16019d7e3df5f24257cddd939b257f8d", "f0ef6b0ae62326f3e7ffdfab6717acfc"],
    "svhn": ["e26dedcc434d2e4c54c9b2d4a06d8373", "eb5a983be6a315427106f1b164d9cef3"],
}
NOTMNIST_FINGERPRINT = "840f7610b8ef324c"
CORE50_FRAMES = 164_866
CORE50_TEST_SESSIONS = (3, 7, 10)
CORE50_FRAME = re.compile(r"(?:.*/)?s(\d+)/o(\d+)/C_[\d_]+\.png")
_DAMAGE = (OSError, EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile, KeyError, InputError)


def _passes(check: Callable[[Path], bool]) -> Callable[[Path], bool]:
    def genuine(path: Path) -> bool:
        try:
            return check(path)
        except _DAMAGE:
            return False

    return genuine


def _md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def _obtain(locator: Locator, files: Sequence[str], read: Callable[[Path], bytes]) -> list[bytes]:
    """The content of each file, once its checksum has been seen to hold."""
    contents: dict[str, bytes] = {}

    def check(md5: str, path: Path) -> bool:
        contents[md5] = read(path)
        return _md5(contents[md5]) == md5

    name = locator.source.name
    pairs = zip(files, MD5[name], strict=True)
    locator.obtain([Remote(file, MIRRORS[name], _passes(partial(check, md5))) for file, md5 in pairs])
    return [contents[md5] for md5 in MD5[name]]


def _gunzip(path: Path) -> bytes:
    content = path.read_bytes()
    return content if content.startswith(b"\0\0") else gzip.decompress(content)


def _idx(source: DataSource, *elsewhere: str, classes: Sequence[str] = "0123456789") -> Dataset:
    contents = _obtain(Locator(source, elsewhere), [f"{file}-ubyte.gz" for file in IDX_FILES], _gunzip)
    train, test = (
        Examples(
            np.frombuffer(images, np.uint8, offset=16).reshape(-1, 1, 28, 28),
            np.array(list(classes))[np.frombuffer(labels, np.uint8, offset=8)],
        )
        for images, labels in (contents[:2], contents[2:])
    )
    return assemble(source.name, train, test, classes)


def fashion_mini(source: DataSource) -> Dataset:
    """5,000 / 1,000 Fashion-MNIST images, embedded in svdcl."""
    train, test = read_npz(Path(__file__).parent / "embedded" / "fashion-mini.npz")
    return assemble(source.name, train, test, FASHION_CLASSES)


def mnist(source: DataSource) -> Dataset:
    """Handwritten digits, by LeCun, Cortes and Burges."""
    return _idx(source, "MNIST/raw")


def fashion_mnist(source: DataSource) -> Dataset:
    """Clothing, by Xiao, Rasul and Vollgraf."""
    return _idx(source, "FashionMNIST/raw", "/usr/share/datasets/fashion-mnist", classes=FASHION_CLASSES)


def notmnist(source: DataSource) -> Dataset:
    """The letters A to J, by Bulatov, with a fixed 80/20 split."""
    locator, loaded = Locator(source, ["."]), []

    def check(path: Path) -> bool:
        examples = read_folder(path, None)[0] if path.is_dir() else _letters(path)
        loaded.append(assemble(source.name, examples, None))
        return loaded[-1].fingerprint == NOTMNIST_FINGERPRINT

    name = "notMNIST_small" if locator.find("notMNIST_small") else "notMNIST_small.tar.gz"
    locator.obtain([Remote(name, MIRRORS["notmnist"], _passes(check))])
    return loaded[-1]


def _letters(path: Path) -> Examples:
    def open_files() -> Files:
        members = _untar(path)
        names = [
            name for name in members if name.endswith(".png") and all(map(is_content, name.split("/")[-2:]))
        ]
        return sorted(names), members.__getitem__

    pixels, files = read_images(path, stamp([str(path)]), open_files, None)
    return Examples(pixels, np.array([file.split("/")[-2] for file in files]))


def _untar(path: Path) -> dict[str, bytes]:
    """Archives are read in memory and never unpacked, so they cannot write anywhere."""
    with tarfile.open(path) as archive:
        return {m.name: file.read() for m in archive if m.isfile() and (file := archive.extractfile(m))}


def _cifar(source: DataSource, archive: str, folder: str, batches: Sequence[str], key: str) -> Dataset:
    locator = Locator(source, ["."])
    contents: list[bytes] = []

    def check(path: Path) -> bool:
        if path.is_dir():
            contents[:] = [(path / batch).read_bytes() for batch in batches]
        else:
            members = _untar(path)
            contents[:] = [members[f"{folder}/{batch}"] for batch in batches]
        return list(map(_md5, contents)) == MD5[source.name]

    locator.obtain(
        [Remote(folder if locator.find(folder) else archive, MIRRORS[source.name], _passes(check))]
    )
    # Only the official bytes get this far, which is what makes unpickling them safe.
    parts = [pickle.loads(content, encoding="latin1") for content in contents]
    train, test = (
        Examples(
            np.concatenate([part["data"] for part in chosen]).reshape(-1, 3, 32, 32),
            np.concatenate([part[key] for part in chosen]),
        )
        for chosen in (parts[:-1], parts[-1:])
    )
    return assemble(source.name, train, test)


def cifar10(source: DataSource) -> Dataset:
    """Ten classes of 32 x 32 photographs, by Krizhevsky, Nair and Hinton."""
    batches = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    return _cifar(source, "cifar-10-python.tar.gz", "cifar-10-batches-py", batches, "labels")


def cifar100(source: DataSource) -> Dataset:
    """A hundred classes of 32 x 32 photographs, by Krizhevsky, Nair and Hinton."""
    return _cifar(source, "cifar-100-python.tar.gz", "cifar-100-python", ["train", "test"], "fine_labels")


def svhn(source: DataSource) -> Dataset:
    """House-number digits, by Netzer et al.; for non-commercial use."""
    from io import BytesIO

    from scipy.io import loadmat

    contents = _obtain(Locator(source, ["."]), ["train_32x32.mat", "test_32x32.mat"], Path.read_bytes)
    parts = (loadmat(BytesIO(content)) for content in contents)  # type: ignore[arg-type]
    train, test = (Examples(part["X"].transpose(3, 2, 0, 1), part["y"][:, 0] % 10) for part in parts)
    return assemble(source.name, train, test)


def core50(source: DataSource) -> Dataset:
    """Fifty objects in eleven sessions, by Lomonaco and Maltoni."""
    locator = Locator(source, ["."])
    name = "core50_128x128" if locator.find("core50_128x128") else "core50_128x128.zip"
    whole = _passes(lambda path: len(core50_frames(path)) == CORE50_FRAMES)
    (path,) = locator.obtain([Remote(name, MIRRORS["core50"], whole)])
    return assemble(source.name, *read_core50(path, source.image_size))


def core50_frames(path: Path) -> list[str]:
    if path.is_dir():
        return list(filter(CORE50_FRAME.fullmatch, list_images(path)))
    with zipfile.ZipFile(path) as archive:
        return sorted(filter(CORE50_FRAME.fullmatch, archive.namelist()))


def read_core50(path: Path, size: Size | None) -> tuple[Examples, Examples]:
    def numbers(files: Sequence[str]) -> Array:
        """Each frame's session and object."""
        return np.array([found.groups() for found in map(CORE50_FRAME.fullmatch, files) if found]).astype(int)

    frames = core50_frames(path)
    # Test frames go last, so that both parts are slices of one memory map.
    frames = [
        frames[i] for i in np.argsort(np.isin(numbers(frames)[:, 0], CORE50_TEST_SESSIONS), kind="stable")
    ]
    if path.is_dir():
        pixels, frames = read_files(path, frames, size)
    else:
        with zipfile.ZipFile(path) as archive:
            pixels, frames = read_images(path, stamp([str(path)]), lambda: (frames, archive.read), size)
    sessions, objects = numbers(frames).T
    cut = int((~np.isin(sessions, CORE50_TEST_SESSIONS)).sum())
    return Examples(pixels[:cut], objects[:cut] - 1), Examples(pixels[cut:], objects[cut:] - 1)


DATASETS: dict[str, Callable[[DataSource], Dataset]] = {
    "fashion-mini": fashion_mini,
    "mnist": mnist,
    "fashion-mnist": fashion_mnist,
    "notmnist": notmnist,
    "cifar10": cifar10,
    "cifar100": cifar100,
    "svhn": svhn,
    "core50": core50,
}
