"""Exports as one file, for a browser to save. A format that is a folder comes as a zip."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from kgstore.errors import InputError
from kgstore.writers import WRITERS, FolderWriter
from lacq.api.export import export
from lacq.service.annotation import AnnotationService
from lacq.workspace.workspace import Workspace

_TEXT = (".txt", ".xml", ".yaml", ".json", ".jsonl")


@dataclass(frozen=True)
class Download:
    format: str
    for_training: bool = False

    @property
    def is_folder(self) -> bool:
        return isinstance(WRITERS[self.format], FolderWriter)

    @property
    def holds_every_name(self) -> bool:
        return WRITERS[self.format].round_trips and not self.for_training

    @property
    def holds_relations(self) -> bool:
        return not (self.is_folder or self.for_training)

    @property
    def suffix(self) -> str:
        return f".{self.format}{'.zip' if self.is_folder else '.json' if WRITERS[self.format].round_trips else ''}"


DOWNLOADS = {format: Download(format) for format in WRITERS} | {
    f"{format}-training": Download(format, for_training=True) for format, writer in WRITERS.items() if writer.can_train
}


def formats_for(workspace: Workspace, arities: Collection[int]) -> dict[str, Download]:
    """Those with room for the labels. A simulation offers none that would hand out its withheld names."""
    is_simulation, only_relations = workspace.store.known() is not None, set(arities) == {2}
    return {
        key: kind
        for key, kind in DOWNLOADS.items()
        if not (is_simulation and kind.holds_every_name) and (kind.holds_relations or not only_relations)
    }


def write_download(
    service: AnnotationService, name: str | None, format: str, min_probability: float, folder: Path
) -> tuple[Path, list[str]]:
    """Export one class, or all, into a file in `folder`. The notes say what it leaves out."""
    names = [name] if name else []
    with service.lease, service.training:
        specs = service.trainer.class_specs(names)
        offered = formats_for(service.workspace, [spec.arity for spec in specs])
        if format not in offered:
            raise InputError(f"{format!r} cannot be downloaded here; choose from {', '.join(offered)}")
        service.trainer.train_and_publish()  # with what the service has already computed
        kind = offered[format]
        path = folder / f"labels{kind.suffix}"
        to = folder / "labels" if kind.is_folder else path
        report = export(
            service.workspace,
            *names,
            format=kind.format,
            to=to,
            min_probability=min_probability,
            for_training=kind.for_training,
        )
    if kind.is_folder:
        _zip(to, path)
    return path, [*report.notes, *(f"left out: {count:,} {reason}" for reason, count in report.left_out.items())]


def _zip(folder: Path, path: Path) -> None:
    """A link to a photograph becomes the photograph."""
    with ZipFile(path, "w", strict_timestamps=False) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder), ZIP_DEFLATED if file.suffix in _TEXT else ZIP_STORED)
