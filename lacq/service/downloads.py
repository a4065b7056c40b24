"""Exports that are one file, for a browser to save."""

from dataclasses import dataclass
from pathlib import Path

from kgstore.errors import InputError
from lacq.api.export import export
from lacq.service.annotation import AnnotationService
from lacq.workspace.workspace import Workspace


@dataclass(frozen=True)
class Download:
    format: str
    suffix: str
    for_training: bool = False
    holds_every_name: bool = False


DOWNLOADS = {
    "csv": Download("csv", ".csv"),
    "jsonl": Download("jsonl", ".jsonl"),
    "coco-training": Download("coco", ".coco.json", for_training=True),
    "coco": Download("coco", ".coco.json", holds_every_name=True),
    "gqa": Download("gqa", ".gqa.json", holds_every_name=True),
}


def formats_for(workspace: Workspace) -> dict[str, Download]:
    """A simulation offers none that would hand out its withheld names."""
    is_simulation = workspace.store.known() is not None
    return {key: kind for key, kind in DOWNLOADS.items() if not (is_simulation and kind.holds_every_name)}


def write_download(service: AnnotationService, name: str, format: str, min_probability: float, folder: Path) -> Path:
    """Export one class into a file in `folder`."""
    with service.lease, service.training:
        offered = formats_for(service.workspace)
        if format not in offered:
            raise InputError(f"{format!r} cannot be downloaded here; choose from {', '.join(offered)}")
        kind, path = offered[format], folder / f"labels{offered[format].suffix}"
        service.labels(name)  # retrain with what the service has already computed
        export(
            service.workspace,
            name,
            format=kind.format,
            to=path,
            min_probability=min_probability,
            for_training=kind.for_training,
        )
    return path
