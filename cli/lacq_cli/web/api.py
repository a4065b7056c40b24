"""The routes. Names travel in the query or the body, since a class may be called `a/b`."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse

from kgstore.records import Answer
from lacq.service import downloads, grid, opinions, rule_table, search, spot_check, starting, turns
from lacq.service.annotation import Activity, AnnotationService
from lacq_cli.web import forms

router = APIRouter(prefix="/api")


async def _service(request: Request) -> AnnotationService:
    service: AnnotationService = request.app.state.service
    return service


def _scratch() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


Service = Annotated[AnnotationService, Depends(_service)]


@router.get("/workspace")
def workspace(service: Service) -> starting.Overview:
    """What the workspace holds, and the classes taught so far."""
    return starting.overview(service)


@router.get("/activity")
async def activity(service: Service) -> Activity:
    """The slow work that is under way, if any."""
    return service.activity


@router.get("/objects")
def find_objects(service: Service, form: Annotated[forms.Searching, Query()]) -> search.Found:
    """Search by known names, attributes and relations, or by likeness to some objects."""
    return search.find_objects(
        service.picture_builder(), service.appearance() if form.like else None, form.search, form.page
    )


@router.get("/scenes")
def find_scenes(service: Service, form: Annotated[forms.Searching, Query()]) -> search.Found:
    """The same search, as whole images with their boxes."""
    return search.find_scenes(
        service.picture_builder(), service.appearance() if form.like else None, form.search, form.page
    )


@router.get("/photo", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def photo(service: Service, form: Annotated[forms.Photo, Query()]) -> Response:
    """A picture's frame, cut from its image's photograph."""
    content = service.image_source().jpeg(form.image, (form.x, form.y, form.w, form.h))
    return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})


@router.post("/classes", status_code=204)
def start_class(service: Service, form: forms.Start) -> None:
    """Start a class or a relation from examples, or add examples to one."""
    starting.start(service, form.name, form.examples, form.draw, form.arity)


@router.get("/question")
def question(service: Service, form: Annotated[forms.OfAssignment, Query()]) -> turns.Turn:
    """The question to ask this person now, with the class's progress."""
    return turns.next_turn(service, form.assignment)


@router.post("/answers")
def answer(service: Service, form: forms.Reply) -> turns.Turn:
    """Commit an answer (`s` skips) and return the next question. It is safe to send twice."""
    return turns.answer(service, form.assignment, form.ticket, form.key, form.seconds)


@router.get("/answers")
def answers(service: Service, form: Annotated[forms.OfClass, Query()]) -> list[opinions.Opinions]:
    """Everyone's answers in force, by question, with the disputed ones first."""
    return opinions.opinions(service.answers(form.name))


@router.post("/undo")
def undo(service: Service, form: forms.Undo) -> turns.Turn:
    """Withdraw this person's last answer, named by its number. It is safe to send twice."""
    return turns.undo(service, form.assignment, form.number)


@router.get("/labels")
def labels(service: Service, form: Annotated[forms.Paging, Query()]) -> grid.Grid:
    """A page of labels, sorted by probability, after retraining on any new answers."""
    return grid.grid(service, form.name, form.part, page=form.page, ascending=form.ascending, photos=form.photos)


@router.post("/labels")
def judge(service: Service, form: forms.Judgement) -> Answer:
    """Say whether an object is of the class (`y`, `n`, `s`): a correction, or a reply in a spot check."""
    return turns.judge(service, form.assignment, form.ids, form.key, form.seconds)


@router.get("/check")
def check(service: Service, form: Annotated[forms.OfClass, Query()]) -> spot_check.SpotCheck | None:
    """The latest spot check: its next object, or its estimate."""
    return spot_check.spot_check(service, form.name)


@router.post("/check")
def begin_check(service: Service, form: forms.Checking) -> spot_check.SpotCheck:
    """Draw a new spot check, unless one is under way."""
    return spot_check.begin_check(service, form.name, form.size)


@router.get("/rules")
def rules(service: Service, form: Annotated[forms.OfClass, Query()]) -> list[rule_table.RuleLine]:
    """The class's rules with their answers, coverage, overlap and conflict."""
    return rule_table.rule_table(service, form.name)


@router.post("/browser")
def browser(service: Service, form: forms.OfRule) -> dict[str, str]:
    """A link that draws a rule in Neo4j Browser. With the embedded store, this starts a local Neo4j."""
    link = rule_table.rule_link(service, form.name, form.rule)
    return {"url": link.url, "user": link.user}


@router.get("/export", response_class=FileResponse, responses={200: {"content": {"application/octet-stream": {}}}})
def export(
    service: Service, form: Annotated[forms.Export, Query()], folder: Annotated[Path, Depends(_scratch)]
) -> Response:
    """The class's labels as a file."""
    path = downloads.write_download(service, form.name, form.format, form.min_probability, folder)
    return FileResponse(path, media_type="application/octet-stream", filename=path.name)
