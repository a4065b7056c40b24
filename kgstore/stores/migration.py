"""Converting a store of format 1, whose images may lack tallies and whose caption says whether it has moved."""

from kgstore.stores import queries
from kgstore.stores.database import Database, Run
from kgstore.stores.tallies import images_of, with_tallies

_FORMAT_1 = "MATCH (w:Workspace {lacq_key: $workspace}) WHERE w.format IS NULL"
_CONVERT = f"{_FORMAT_1} SET w.format = {queries.FORMAT}, w.moved = (w.title = 'moved away')"


def migrate(database: Database) -> None:
    """Convert the store in one commit, if it is of format 1. Its version stays, since its scenes do."""

    def convert(run: Run) -> None:
        run(queries.LOCK)
        for (loads,) in run(f"{_FORMAT_1} RETURN w.loads"):  # none if another process was quicker
            if run(f"{queries.IMAGES} AND i.shapes IS NULL RETURN 1 LIMIT 1", loads=loads):
                scenes = database.scenes(loads)
                database.set_tallies(run, with_tallies(scenes, *images_of(scenes)).select(["id", "shapes", "tokens"]))
        run(_CONVERT)

    if database.read(f"{_FORMAT_1} RETURN 1"):
        database.write(convert)
