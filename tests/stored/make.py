"""Writes the sample of the current format: `python -m tests.stored.make`. A released sample is never made again."""

import hashlib
import tempfile
import zipfile
from pathlib import Path

import msgspec
import numpy as np

import lacq
from lacq.questions import BY_KIND
from lacq.session.budget import Budget
from lacq.session.session import Question, Respondent
from lacq.training.trainer import Trainer
from lacq.workspace.demo_data import write_demo_data
from lacq.workspace.features import load_descriptions, load_features, save_descriptions
from lacq.workspace.source_records import load_records
from lacq.workspace.synonyms import load_synonyms
from lacq.workspace.workspace import FORMAT

HERE = Path(__file__).parent
STORED = ("workspace.json", "features.arrow", "synonyms.json", "descriptions.json", "source-*", "graph/graph.lbug*")
REPLIES = [
    ("car", "precision", ("car(X) <- of(Y,X), wheel(Y)",), "2"),
    ("car", "recall", ("car(X) <- on(X,Y), road(Y)",), "1"),
    ("car", "recall", ("car(X) <- in(X,Y), sky(Y)",), "s"),
    ("car", "object", ("img0-0",), "n"),
    ("dog", "similarity", ("person", "wheel"), "1"),
]


def described(workspace):
    """All that a user has stored, as plain data. The scenes and the features are given by checksums."""
    store, features = workspace.store, load_features(workspace)
    scenes = store.scenes()
    tables = {"images": scenes.images, "objects": scenes.objects, "edges": scenes.edges}
    rows = {name: sorted(map(msgspec.json.encode, table.to_pylist())) for name, table in tables.items()}
    rows["features"] = [*(name.encode() for name in features.ids.to_pylist()), features.vectors.tobytes()]
    records = load_records(workspace)
    rows["records"] = [repr(table.to_pylist()).encode() for table in (records.images, records.objects)]
    facts = {
        "headers": records.headers,
        "checksums": {name: hashlib.sha256(b"\n".join(parts)).hexdigest() for name, parts in rows.items()},
        "known": store.known(),
        "synonyms": load_synonyms(workspace),
        "descriptions": {name: values.tolist() for name, values in load_descriptions(workspace).items()},
        "lessons": store.class_specs(),
        "answers": store.answers(),
    }
    return msgspec.json.decode(msgspec.json.encode(facts))


def teach(workspace, folder):
    files = write_demo_data(folder, images=24)
    (folder / "synonyms.txt").write_text("bike, bicycle\n")
    lacq.ingest(workspace, files.scenes, features=files.features, synonyms=folder / "synonyms.txt")
    for name in ("crowd-and-masks", "shifted-lines/ds"):
        lacq.ingest(workspace, HERE.parent / "inputs" / name)
    save_descriptions(workspace, {"dog": np.array([1.0, 0.5]), "person": np.array([0.0, 1.0])})
    lacq.learn_class(workspace, "背景", examples=["img0-0", "img1-0"], overlaps=["sky"], budget=0)
    lacq.ingest(workspace, None, known=files.known)
    lacq.learn_class(workspace, "car", examples=2, budget=0)
    lacq.learn_class(workspace, "dog", examples=2, strategy="similarity", budget=0)
    lacq.learn_class(workspace, "cloud", "bird", examples=2, seed=1, oracle="synthetic", budget=1)
    lacq.learn_class(workspace, "chair", examples=2, strategy="paper", budget=0)
    lacq.learn_relation(workspace, "in", examples=3, oracle="synthetic", budget=1)
    trainer = Trainer(workspace)
    session = trainer.session(["car", "dog"], Respondent("a person"), (), Budget())
    for target, kind, subject, key in REPLIES:
        session.answer(Question(BY_KIND[kind].about(target, subject)), key, seconds=2.5)
    trainer.train_and_publish()
    return trainer


def main():
    with tempfile.TemporaryDirectory() as scratch, lacq.Workspace(Path(scratch, "workspace")) as workspace:
        trainer = teach(workspace, Path(scratch))
        workspace.close()  # what follows stays in the store's log, as after a crash
        session = trainer.session(["car"], Respondent("a program", "program"), (), Budget())
        for object_id in ("img1-0", "img2-0"):
            session.answer(Question(BY_KIND["object"].about("car", (object_id,))), "n")
        session.undo()
        with zipfile.ZipFile(HERE / f"format-{FORMAT}.zip", "x", zipfile.ZIP_DEFLATED) as archive:
            for file in (file for pattern in STORED for file in sorted(workspace.path.glob(pattern))):
                assert scratch.encode() not in file.read_bytes()
                archive.write(file, file.relative_to(workspace.path))
        content = msgspec.json.format(msgspec.json.encode(described(workspace)))
        (HERE / f"format-{FORMAT}.json").write_bytes(content + b"\n")


if __name__ == "__main__":
    main()
