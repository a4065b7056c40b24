"""The routes. Names travel in the query or the body, since a class may be called `a/b`."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse

from kgstore.records import Answer
from lacq.service import (
    answer_table,
    browser,
    classes,
    downloads,
    overview,
    progress,
    replies,
    review,
    rule_table,
    search,
    spot_check,
    turns,
)
from lacq.service.annotation import Activity, AnnotationService
from lacq_cli.web import forms

_NOTE_LENGTH = 300  # proxies limit a header

router = APIRouter(prefix="/api")


async def _service(request: Request) -> AnnotationService:
    service: AnnotationService = request.app.state.service
    return service


def _scratch() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


Service = Annotated[AnnotationService, Depends(_service)]
Scratch = Annotated[Path, Depends(_scratch)]


@router.get("/workspace")
def workspace(service: Service) -> overview.Overview:
    """What the workspace holds, and the classes taught so far."""
    return overview.overview(service)


@router.get("/activity")
async def activity(service: Service) -> Activity:
    """The slow work that is under way, if any."""
    return service.activity


@router.post("/people")
def enter(service: Service, form: forms.Entering) -> dict[str, bool]:
    """Note that a name was entered, and say whether someone else may be answering under it."""
    return {"is_taken": overview.is_name_taken(service, form.by, form.browser)}


@router.get("/objects")
def find_objects(service: Service, form: Annotated[forms.Searching, Query()]) -> search.Found:
    """Search by words, or by likeness to some objects."""
    return search.find_objects(service, form.search, form.page)


@router.get("/scenes")
def find_scenes(service: Service, form: Annotated[forms.Searching, Query()]) -> search.Found:
    """The same search, as whole images with their boxes."""
    return search.find_scenes(service, form.search, form.page)


@router.get("/photo", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def photo(service: Service, form: Annotated[forms.Photo, Query()]) -> Response:
    """A picture's frame, cut from its image's photograph."""
    content = service.image_source().jpeg(form.image, (form.x, form.y, form.w, form.h), form.side)
    return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})


@router.post("/classes", status_code=204)
def start_class(service: Service, form: forms.Start) -> None:
    """Start a class or a relation, or add examples to one."""
    classes.start(service, form.name, form.examples, form.draw, form.arity, is_new=form.is_new)


@router.get("/examples")
def examples(service: Service, form: Annotated[forms.PageOfClass, Query()]) -> search.Found:
    """A class's examples."""
    return classes.examples_of(service, form.name, form.page)


@router.post("/rename", status_code=204)
def rename(service: Service, form: forms.Renaming) -> None:
    """Rename a class, as `lacq rename` does."""
    classes.rename(service, form.name, form.to)


@router.post("/forget", status_code=204)
def forget(service: Service, form: forms.OfClass) -> None:
    """Delete a class and withdraw its answers, as `lacq forget` does."""
    classes.forget(service, form.name)


@router.get("/question")
def question(service: Service, form: Annotated[forms.OfAssignment, Query()]) -> turns.Turn:
    """The question to ask this person now, with the class's progress."""
    return turns.next_turn(service, form.assignment)


@router.post("/answers")
def answer(service: Service, form: forms.Reply) -> turns.Turn:
    """Commit an answer (`s` skips) and return the next question. It is safe to send twice."""
    return turns.answer(service, form.assignment, form.ticket, form.key, form.seconds)


@router.get("/answers")
def answers(service: Service, form: Annotated[forms.Answers, Query()]) -> list[answer_table.AnswerLine]:
    """Everyone's answers in force, by question, with the disputed ones first."""
    return answer_table.answer_table(service, form.name, form.pictures)


@router.post("/undo")
def undo(service: Service, form: forms.Undo) -> turns.Turn:
    """Take back this person's last step, named by the number of one of its answers. It is safe to send twice."""
    return turns.undo(service, form.assignment, form.number)


@router.get("/progress")
def history(service: Service, form: Annotated[forms.OfClass, Query()]) -> list[progress.Point]:
    """Estimated precision and recall against the number of answers."""
    return progress.history(service, form.name)


@router.get("/counts")
def counts(service: Service, form: Annotated[forms.OfClasses, Query()]) -> list[progress.Counts]:
    """How many labels and examples a class has, or each class, after retraining on any new answers."""
    return progress.counts(service, form.name)


@router.get("/labels")
def labels(service: Service, form: Annotated[forms.Paging, Query()]) -> review.ReviewPage:
    """A page of labels, sorted by probability. Without a `listing`, it first retrains on any new answers."""
    order = {"ascending": form.ascending, "photos": form.photos}
    return review.review_page(service, form.name, form.part, page=form.page, listing=form.listing, **order)


@router.post("/labels")
def judge(service: Service, form: forms.Judgement) -> Answer:
    """Say whether an object is of the class (`y`, `n`, `s`)."""
    return replies.judge(service, form.name, form.by, form.ids, form.key, form.seconds)


@router.post("/judgements")
def reply(service: Service, form: forms.Reply) -> replies.Step | None:
    """Commit the reply to the ticket of a page of labels or of a spot check. It gives null if nothing was new."""
    return replies.reply(service, form.name, form.by, form.ticket, form.key, form.seconds)


@router.post("/judgements/undo", status_code=204)
def undo_step(service: Service, form: forms.OfStep) -> None:
    """Take back one of this person's steps, and bring back the answers that it replaced."""
    replies.undo_step(service, form.name, form.by, form.at)


@router.get("/check")
def check(service: Service, form: Annotated[forms.Checker, Query()]) -> spot_check.SpotCheck | None:
    """The latest spot check: its next object, or its estimates."""
    return spot_check.spot_check(service, form.name, form.by)


@router.post("/check")
def begin_check(service: Service, form: forms.Checking) -> spot_check.SpotCheck:
    """Draw a new spot check, unless one is under way."""
    return spot_check.begin_check(service, form.name, form.size, form.unlabelled, form.by)


@router.get("/rules")
def rules(service: Service, form: Annotated[forms.OfClass, Query()]) -> list[rule_table.RuleLine]:
    """The class's rules with their answers, coverage, overlap and conflict."""
    return rule_table.rule_table(service, form.name)


@router.post("/browser")
def rule_link(service: Service, form: forms.OfRule, request: Request) -> dict[str, str]:
    """A link that draws a rule in Neo4j Browser. With the embedded store, this starts a local Neo4j."""
    link = browser.rule_link(service, form.name, form.rule, is_local=browser.is_loopback(request.url.hostname or ""))
    return {"url": link.url, "user": link.user}


@router.get("/browser")
def browser_status(service: Service) -> dict[str, bool]:
    """Whether an earlier link to Neo4j Browser still leads anywhere."""
    return {"is_running": browser.is_running(service.workspace)}


@router.get("/export", response_class=FileResponse, responses={200: {"content": {"application/octet-stream": {}}}})
def export(service: Service, form: Annotated[forms.Export, Query()], folder: Scratch) -> Response:
    """The labels of a class, or of all, as a file. The header `Lacq-Notes` lists what it leaves out, as JSON."""
    path, notes = downloads.write_download(service, form.name, form.format, form.min_probability, folder)
    headers = {"Lacq-Notes": json.dumps([note[:_NOTE_LENGTH] for note in notes])}
    return FileResponse(path, headers=headers, media_type="application/octet-stream", filename=path.name)
