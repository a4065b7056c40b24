"""A cohort's fitted labels and classifier, as a folder that is named after what they were derived from."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec
import safetensors.numpy

from kgstore.files import atomic_write
from kgstore.records import RuleRecord
from lacq.labels import Labels
from lacq.strategy import Classifier
from lacq.workspace import digest


@dataclass(frozen=True)
class Findings:
    """What a fit says about a class, apart from its labels."""

    rules: tuple[RuleRecord, ...]
    resembles: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Result:
    folder: Path

    @property
    def fingerprint(self) -> str:
        return self.folder.name

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def is_complete(self) -> bool:
        return self._findings.exists()

    def labels(self, name: str) -> Labels:
        return Labels(**safetensors.numpy.load_file(self._labels(name)))

    def findings(self) -> dict[str, Findings]:
        return msgspec.json.decode(self._findings.read_bytes(), type=dict[str, Findings])

    def begin(self, classifier: Classifier) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.model.mkdir(parents=True)
        classifier.save(self.model)

    def add(self, name: str, labels: Labels) -> None:
        with atomic_write(self._labels(name)) as stream:
            stream.write(safetensors.numpy.save(asdict(labels)))

    def complete(self, findings: Mapping[str, Findings]) -> None:
        """This comes last, so that a folder left by a crash is never taken for a result."""
        with atomic_write(self._findings) as stream:
            stream.write(msgspec.json.encode(findings))

    @property
    def _findings(self) -> Path:
        return self.folder / "findings.json"

    def _labels(self, name: str) -> Path:
        return self.folder / f"{digest(name)}.safetensors"
