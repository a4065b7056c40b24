"""The routes. Names travel in the query or the body, since a class may be called `a/b`."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse

from kgstore.records import Answer
from lacq.service import downloads, grid, opinions, rule_table, search, spot_check, starting, turns
from lacq.service.annotation import Activity, Classroom
from lacq_cli.web import forms

router = APIRouter(prefix="/api")


async def _room(request: Request) -> Classroom:
    room: Classroom = request.app.state.room
    return room


def _scratch() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


Room = Annotated[Classroom, Depends(_room)]


@router.get("/workspace")
def workspace(room: Room) -> starting.Overview:
    """What the workspace holds, and the classes taught so far."""
    return starting.overview(room)


@router.get("/activity")
async def activity(room: Room) -> Activity:
    """The slow work that is under way, if any."""
    return room.activity


@router.get("/objects")
def find_objects(room: Room, form: Annotated[forms.Searching, Query()]) -> search.Found:
    """Search by known names, attributes and relations, or by likeness to some objects."""
    return search.find_objects(room.gallery(), room.appearance() if form.like else None, form.search, form.page)


@router.get("/scenes")
def find_scenes(room: Room, form: Annotated[forms.Searching, Query()]) -> search.Found:
    """The same search, as whole images with their boxes."""
    return search.find_scenes(room.gallery(), room.appearance() if form.like else None, form.search, form.page)


@router.get("/photo", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def photo(room: Room, form: Annotated[forms.Photo, Query()]) -> Response:
    """A picture's frame, cut from its image's photograph."""
    content = room.album().jpeg(form.image, (form.x, form.y, form.w, form.h))
    return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})


@router.post("/classes", status_code=204)
def start_class(room: Room, form: forms.Start) -> None:
    """Start a class or a relation from examples, or add examples to one."""
    starting.start(room, form.name, form.examples, form.draw, form.arity)


@router.get("/question")
def question(room: Room, form: Annotated[forms.Seated, Query()]) -> turns.Turn:
    """The question to ask this person now, with the class's progress."""
    return turns.next_turn(room, form.seat)


@router.post("/answers")
def answer(room: Room, form: forms.Reply) -> turns.Turn:
    """Commit an answer (`s` skips) and return the next question. It is safe to send twice."""
    return turns.answer(room, form.seat, form.ticket, form.key, form.seconds)


@router.get("/answers")
def answers(room: Room, form: Annotated[forms.OfClass, Query()]) -> list[opinions.Opinions]:
    """Everyone's answers in force, by question, with the disputed ones first."""
    return opinions.opinions(room.answers(form.name))


@router.post("/undo")
def undo(room: Room, form: forms.Undo) -> turns.Turn:
    """Withdraw this person's last answer, named by its number. It is safe to send twice."""
    return turns.undo(room, form.seat, form.number)


@router.get("/labels")
def labels(room: Room, form: Annotated[forms.Paging, Query()]) -> grid.Grid:
    """A page of labels, sorted by probability, after retraining on any new answers."""
    return grid.grid(room, form.name, form.part, page=form.page, ascending=form.ascending, photos=form.photos)


@router.post("/labels")
def judge(room: Room, form: forms.Judgement) -> Answer:
    """Say whether an object is of the class (`y`, `n`, `s`): a correction, or a reply in a spot check."""
    return turns.judge(room, form.seat, form.ids, form.key, form.seconds)


@router.get("/check")
def check(room: Room, form: Annotated[forms.OfClass, Query()]) -> spot_check.SpotCheck | None:
    """The latest spot check: its next object, or its estimate."""
    return spot_check.spot_check(room, form.name)


@router.post("/check")
def begin_check(room: Room, form: forms.Checking) -> spot_check.SpotCheck:
    """Draw a new spot check, unless one is under way."""
    return spot_check.begin_check(room, form.name, form.size)


@router.get("/rules")
def rules(room: Room, form: Annotated[forms.OfClass, Query()]) -> list[rule_table.RuleLine]:
    """The class's rules with their answers, coverage, overlap and conflict."""
    return rule_table.rule_table(room, form.name)


@router.post("/browser")
def browser(room: Room, form: forms.OfRule) -> dict[str, str]:
    """A link that draws a rule in Neo4j Browser. With the embedded store, this starts a local Neo4j."""
    link = rule_table.rule_link(room, form.name, form.rule)
    return {"url": link.url, "user": link.user}


@router.get("/export", response_class=FileResponse, responses={200: {"content": {"application/octet-stream": {}}}})
def export(room: Room, form: Annotated[forms.Export, Query()], folder: Annotated[Path, Depends(_scratch)]) -> Response:
    """The class's labels as a file."""
    path = downloads.write_download(room, form.name, form.format, form.min_probability, folder)
    return FileResponse(path, media_type="application/octet-stream", filename=path.name)
