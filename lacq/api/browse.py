"""Links that open a class, or all of them, in Neo4j Browser."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import cast
from urllib.parse import quote, urlencode

from kgstore.errors import InputError, did_you_mean
from kgstore.progress import Progress, silent
from kgstore.rules.cypher import SEEMS_TO, literal
from kgstore.server.local import USER
from kgstore.stores import EMBEDDED, LOCAL, open_store, user_name
from kgstore.stores.copying import copy_sample
from lacq.training.coverage import rules_in_force
from lacq.training.executor import Executor
from lacq.training.trainer import Trainer
from lacq.workspace.moving import local_server, preview_id
from lacq.workspace.workspace import Workspace

SAMPLE = 12  # labelled objects, or pairs, drawn for a class

_AROUND = """RETURN c,
  COLLECT { MATCH p = (c)-[:DEFINES|USES]-(r:Rule)-[:DEFINES|USES|ANSWERS]-{0,1}(n)
    WHERE EXISTS { (r)-[:DEFINES]->() } AND NOT coalesce(n.withdrawn, false) RETURN p } AS rules,
  COLLECT { MATCH p = (c)-[:ABOUT|RESEMBLES]-(n) WHERE NOT coalesce(n.withdrawn, false) RETURN p } AS others"""
_LABELS = f""",
  COLLECT {{ MATCH p = (c)<-[l:LABELLED]-() RETURN p ORDER BY l.probability DESC LIMIT {SAMPLE} }} AS labels,
  COLLECT {{ MATCH (c)<-[l:LABELLED]-(o) WITH o ORDER BY l.probability DESC LIMIT {SAMPLE}
    MATCH p = (o)-[:{SEEMS_TO}]->() RETURN p }} AS looks,
  COLLECT {{ MATCH p = (:Object {{workspace: c.workspace}})-[l:LEARNED {{name: c.name}}]->() WHERE c.arity = 2
    RETURN p ORDER BY l.probability DESC LIMIT {SAMPLE} }} AS pairs"""


@dataclass(frozen=True)
class BrowserLink:
    """`url` fills in Browser's login form, all but the password, and puts `query` in its editor."""

    url: str
    query: str
    bolt: str
    user: str
    password_file: Path | None  # None on a user's own server


def browse_link(
    workspace: Workspace, name: str | None = None, *, executor: Executor | None = None, progress: Progress = silent
) -> BrowserLink:
    """A link that draws one class, or all taught ones, with rules and answers.

    Browser cannot read the embedded store, so a sample of it is copied into a local Neo4j, which is started.
    """
    store, location = workspace.store, workspace.manifest.store
    names = _classes_to_draw(workspace, name)
    fits = Trainer(workspace, executor=executor, progress=progress).train_and_publish()
    store.update_looks(record.rule for record in rules_in_force(workspace, fits))  # Browser shows what is stored
    if location not in (EMBEDDED, LOCAL):
        from kgstore.stores.neo4j import Neo4j

        query = _query(workspace.manifest.id, name)
        return _link(cast(Neo4j, store.database).browser(), location, user_name(), query, None)
    server = local_server(workspace)
    running, shown_id = server.start(progress), workspace.manifest.id
    if location == EMBEDDED:
        progress("Copying the rules into the local Neo4j", 0, None)
        shown_id = preview_id(workspace)
        with closing(open_store(LOCAL, workspace_id=shown_id, folder=workspace.path)) as preview:
            copy_sample(store, preview, names, SAMPLE)
    return _link(running.browser, running.bolt, USER, _query(shown_id, name), server.password_file)


def _classes_to_draw(workspace: Workspace, name: str | None) -> set[str]:
    """Every taught class, since links handed out earlier should go on working, and the one that is asked for."""
    store = workspace.store
    taught = {spec.name for spec in store.class_specs()} | {record.rule.head for record in store.rules()}
    taught.update(store.fingerprints())
    if name is None and not taught:
        raise InputError("there is nothing to draw yet; `lacq learn-class NAME` teaches a class")
    if name is None or name in taught:
        return taught
    if name not in workspace.known():
        raise InputError(f"there is no class {name!r} to draw{did_you_mean(name, [*taught, *workspace.known()])}")
    return {*taught, name}


def _query(workspace_id: str, name: str | None) -> str:
    classes = f"MATCH (c:Class {{workspace: {literal(workspace_id)}}})"
    if name is None:
        return f"{classes} WHERE c.lesson IS NOT NULL OR EXISTS {{ (c)<-[:DEFINES]-() }}\n{_AROUND}"
    return f"{classes} WHERE c.name = {literal(name)}\n{_AROUND}{_LABELS}"


def _link(browser: str, bolt: str, user: str, query: str, password_file: Path | None) -> BrowserLink:
    form = {"dbms": bolt.replace("://", f"://{quote(user, safe='')}@", 1), "cmd": "edit", "arg": query}
    return BrowserLink(f"{browser}?{urlencode(form, quote_via=quote)}", query, bolt, user, password_file)
