"""The files of one group's fit. A worker hands a fit over in this form too, so training has one way out."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import NotRequired, TypedDict

import msgspec
import safetensors.numpy

from kgstore.files import atomic_write
from kgstore.records import RuleRecord
from kgstore.writers.checksums import file_checksum
from lacq.core.conflicts import claims_of
from lacq.core.labels import Labels
from lacq.workspace.workspace import DERIVED, Workspace, derived_folders, digest

_FIELDS, _REUSE_KEY, _CHECKSUMS = "findings.json", "lineage.json", "checksums.json"


class StoredFields(TypedDict):
    """The fields of a `ClassFit` that are kept as JSON."""

    rules: tuple[RuleRecord, ...]
    resembles: tuple[tuple[str, float], ...]
    deviation: float | None
    offset: NotRequired[float]


@dataclass(frozen=True)
class ReuseKey:
    """What must be the same for a classifier to serve again after data was added."""

    digest: str  # `Step.reuse_key`
    examples: tuple[int, ...]  # how many each class had


@dataclass(frozen=True)
class FitFolder:
    """Written by `begin`, `add` for each class, and `complete`. Labels are stored before conflicts are resolved."""

    path: Path

    @classmethod
    def of(cls, workspace: Workspace, fingerprint: str) -> "FitFolder":
        return cls(workspace.path / "results" / f"{DERIVED}{fingerprint}")

    @classmethod
    def all_in(cls, workspace: Workspace) -> list["FitFolder"]:
        return [cls(path) for path in sorted(derived_folders(workspace.path / "results"))]

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def is_complete(self) -> bool:
        """False for a fit that is unfinished or damaged."""
        try:
            return (self.path / _CHECKSUMS).read_bytes() == self._checksums()
        except OSError:
            return False

    def labels(self, name: str) -> Labels:
        return Labels(**safetensors.numpy.load_file(self._file(name, "labels")))

    def claims(self, name: str) -> Labels:
        """The few labels that other groups need to know of."""
        return Labels(**safetensors.numpy.load_file(self._file(name, "claims")))

    def fields(self) -> dict[str, StoredFields]:
        return msgspec.json.decode((self.path / _FIELDS).read_bytes(), type=dict[str, StoredFields])

    def reuse_key(self) -> ReuseKey | None:
        try:
            return msgspec.json.decode((self.path / _REUSE_KEY).read_bytes(), type=ReuseKey)
        except (OSError, ValueError, msgspec.DecodeError):
            return None

    def begin(self, save_model: Callable[[Path], object]) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.model.mkdir(parents=True)
        save_model(self.model)

    def add(self, name: str, labels: Labels) -> None:
        for part, some in (("labels", labels), ("claims", claims_of(labels))):
            with atomic_write(self._file(name, part)) as stream:
                stream.write(safetensors.numpy.save(asdict(some)))

    def complete(self, fields: Mapping[str, StoredFields]) -> None:
        self._write_last(_FIELDS, fields)

    def record(self, reuse_key: ReuseKey) -> None:
        """Added to a complete fit, since a worker does not know the key."""
        self._write_last(_REUSE_KEY, reuse_key)

    def _write_last(self, name: str, value: object) -> None:
        """The checksums follow, so that a folder left by a crash is never taken for a fit."""
        with atomic_write(self.path / name) as stream:
            stream.write(msgspec.json.encode(value))
        checksums = self._checksums()
        with atomic_write(self.path / _CHECKSUMS) as stream:
            stream.write(checksums)

    def _checksums(self) -> bytes:
        files = [file for file in self.path.rglob("[!.]*") if file.name != _CHECKSUMS and file.is_file()]
        sums = {file.relative_to(self.path).as_posix(): _checksum(file, file.stat().st_ctime_ns) for file in files}
        return msgspec.json.encode(sums, order="sorted")

    def _file(self, name: str, part: str) -> Path:
        return self.path / f"{digest(name)}.{part}.safetensors"


@lru_cache(maxsize=4096)
def _checksum(file: Path, changed_at: int) -> int:
    return file_checksum(file)
