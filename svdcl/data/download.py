"""Find a named data set's files, or download them, and check their content."""

import http.client
import os
import shutil
import urllib.request
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from svdcl.data.cache import cache_dir
from svdcl.data.dataset import DataSource
from svdcl.errors import InputError, log
from svdcl.files import atomic

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Remote:
    name: str
    mirrors: Sequence[str]
    genuine: Callable[[Path], bool]  # by content, so that a repacked copy passes


@dataclass(frozen=True)
class Locator:
    source: DataSource
    elsewhere: Sequence[str] = ()  # more folders to search: below the data folder, or absolute

    @property
    def root(self) -> Path:
        return Path(self.source.data_dir or os.environ.get("SVDCL_DATA_DIR") or cache_dir()).expanduser()

    @property
    def offline(self) -> bool:
        return self.source.offline or os.environ.get("SVDCL_OFFLINE", "").lower() not in ("", "0", "false")

    @property
    def home(self) -> Path:
        return self.root / self.source.name

    def find(self, *names: str) -> Path | None:
        folders = [self.home, *(self.root / folder for folder in self.elsewhere)]
        return next((folder / name for folder in folders for name in names if (folder / name).exists()), None)

    def obtain(self, remotes: Sequence[Remote]) -> list[Path]:
        """Each file, unzipped or not, from wherever it is found first."""
        found = [self.find(remote.name, remote.name.removesuffix(".gz")) for remote in remotes]
        for remote, path in zip(remotes, found, strict=True):
            if path and not remote.genuine(path):
                raise self.impostor(path)
        missing = [remote for remote, path in zip(remotes, found, strict=True) if not path]
        if missing and self.offline:
            raise self._by_hand(missing, f"{self.source.name} was not found, and svdcl is offline")
        return [path or self._download(remote, missing) for remote, path in zip(remotes, found, strict=True)]

    def impostor(self, path: Path) -> InputError:
        return InputError(
            f"{path} is damaged, or is not {self.source.name}; remove it, "
            "or give other data by its path with --dataset"
        )

    def _download(self, remote: Remote, missing: Sequence[Remote]) -> Path:
        failures = []
        for url in (mirror + remote.name for mirror in remote.mirrors):
            log.info("downloading %s", url)
            try:
                with atomic(self.home / remote.name) as scratch:
                    with (
                        urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as reply,
                        scratch.open("wb") as file,
                    ):
                        shutil.copyfileobj(reply, file)
                    if not remote.genuine(scratch):
                        raise OSError("it stopped short, or its content is wrong")
                return self.home / remote.name
            except (OSError, http.client.HTTPException) as error:
                failures.append(f"{url}: {error}")
        raise self._by_hand(missing, f"could not download {'; '.join(failures)}")

    def _by_hand(self, missing: Sequence[Remote], cause: str) -> InputError:
        return InputError(
            f"{cause}. Put {', '.join(remote.name for remote in missing)} (from {missing[0].mirrors[0]}) "
            f"in {self.home}, or in DIR/{self.source.name}/ and pass --data-dir DIR"
        )
