"""A group's fitted labels and classifier, as a folder that is named after what they were derived from."""

import shutil
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
import safetensors.numpy

from kgstore.files import atomic_write
from kgstore.records import RuleRecord
from kgstore.rules.rule import Rule
from lacq.core.conflicts import Competitor, ConflictResolver, claims_of
from lacq.core.estimates import LabelEstimate, estimate_labels
from lacq.core.labels import Labels
from lacq.workspace.workspace import DERIVED, Workspace, derived_folders, digest


@dataclass(frozen=True)
class Findings:
    """What a fit says about a class, apart from its labels."""

    rules: tuple[RuleRecord, ...]
    resembles: tuple[tuple[str, float], ...]
    precedents: tuple[Rule, ...] = ()  # affirmed by its answers, and so worth trying for later classes
    deviation: float | None = None  # as in `Fit`


@dataclass(frozen=True)
class ReuseKey:
    """What must be the same for a classifier to serve again after data was added."""

    digest: str  # `Step.lineage`
    examples: tuple[int, ...]  # how many each class had


@dataclass(frozen=True)
class Result:
    folder: Path
    resolver: ConflictResolver | None = None  # with the classes of other groups

    @classmethod
    def kept(cls, workspace: Workspace, fingerprint: str, resolver: ConflictResolver | None = None) -> "Result":
        return cls(workspace.path / "results" / f"{DERIVED}{fingerprint}", resolver)

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def is_complete(self) -> bool:
        """A result that is unfinished or damaged is not, and so it is trained again."""
        try:
            return self._seal.read_bytes() == self._checksums()
        except OSError:
            return False

    def labels(self, name: str) -> Labels:
        own = Labels(**safetensors.numpy.load_file(self._file(name, "labels")))
        return self.resolver.settle(name, own) if self.resolver else own

    def claims(self, name: str) -> Labels:
        """The few labels that other groups need to know of, as this one fitted them."""
        return Labels(**safetensors.numpy.load_file(self._file(name, "claims")))

    def findings(self) -> dict[str, Findings]:
        return msgspec.json.decode(self._findings.read_bytes(), type=dict[str, Findings])

    def estimate(self, name: str) -> LabelEstimate:
        return estimate_labels(self.labels(name), self.findings()[name].deviation)

    def reuse_key(self) -> ReuseKey | None:
        try:
            return msgspec.json.decode(self._reuse_key.read_bytes(), type=ReuseKey)
        except (OSError, ValueError, msgspec.DecodeError):
            return None

    def is_of(self, reuse_key: ReuseKey) -> bool:
        return self.reuse_key() == reuse_key and self.is_complete

    def record(self, reuse_key: ReuseKey) -> None:
        """Add it to a complete result, since a worker does not know it."""
        with atomic_write(self._reuse_key) as stream:
            stream.write(msgspec.json.encode(reuse_key))
        self._close()

    def begin(self, save_model: Callable[[Path], object]) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.model.mkdir(parents=True)
        save_model(self.model)

    def add(self, name: str, labels: Labels) -> None:
        for part, some in (("labels", labels), ("claims", claims_of(labels))):
            with atomic_write(self._file(name, part)) as stream:
                stream.write(safetensors.numpy.save(asdict(some)))

    def complete(self, findings: Mapping[str, Findings]) -> None:
        """This comes last, so that a folder left by a crash is never taken for a result."""
        with atomic_write(self._findings) as stream:
            stream.write(msgspec.json.encode(findings))
        self._close()

    def _close(self) -> None:
        checksums = self._checksums()
        with atomic_write(self._seal) as stream:
            stream.write(checksums)

    def _checksums(self) -> bytes:
        files = [file for file in self.folder.rglob("[!.]*") if file != self._seal and file.is_file()]
        sums = {file.relative_to(self.folder).as_posix(): _checksum(file, file.stat().st_ctime_ns) for file in files}
        return msgspec.json.encode(sums, order="sorted")

    @property
    def _seal(self) -> Path:
        return self.folder / "checksums.json"

    @property
    def _reuse_key(self) -> Path:
        return self.folder / "lineage.json"

    @property
    def _findings(self) -> Path:
        return self.folder / "findings.json"

    def _file(self, name: str, part: str) -> Path:
        return self.folder / f"{digest(name)}.{part}.safetensors"


@lru_cache(maxsize=4096)
def _checksum(file: Path, changed_at: int) -> int:
    return zlib.crc32(file.read_bytes())


def all_results(workspace: Workspace) -> list[Result]:
    return [Result(folder) for folder in sorted(derived_folders(workspace.path / "results"))]


def resolver_of(workspace: Workspace, competitors: Iterable[Competitor]) -> ConflictResolver:
    return ConflictResolver(
        {competitor: Result.kept(workspace, competitor.fit).claims(competitor.name) for competitor in competitors}
    )
