import shutil
from contextlib import closing
from itertools import islice

import numpy as np
import pytest

import lacq
from lacq.model.acquisition import object_proposals
from lacq.model.grids import batch_proposals
from lacq.service import progress, turns
from lacq.service.annotation import AnnotationService
from lacq.service.spot_check import begin_check
from lacq.service.tickets import StaleError
from lacq.service.turns import Assignment
from tests.kgstore.readers.samples import write_rows

ANA = Assignment("car", "ana", "objects", grids=True)


@pytest.fixture
def service(pictured_command_line):
    with closing(AnnotationService(lacq.Workspace(pictured_command_line.path))) as service:
        yield service


def objects_of(card):
    return [picture.ids[0] for picture in card.samples[0].pictures]


def test_a_batch_starts_with_the_best_single_question_and_is_more_varied_than_the_next_best(service):
    with service.class_state("car") as state:
        posterior, items = state.group.strategy.posterior("car", ()), state.group.items
    batch = list(islice(batch_proposals(posterior, (), lambda rows: rows >= 0, lambda query: True), 8))
    singles = list(islice(object_proposals(posterior, ()), 8))
    boundary, rows = posterior.boundary, posterior.location.sample.rows

    def spanned(proposals):
        """The log-determinant of their correlations, which is 0 where no answer says anything of another."""
        chosen = np.isin(rows[boundary.positions], items.rows_of([each.query.ids for each in proposals]))
        spreads = boundary.spreads[chosen] / np.sqrt(boundary.variances[chosen])[:, None]
        return np.linalg.slogdet(spreads @ spreads.T)[1]

    assert batch[0].gain >= singles[0].gain * 0.999
    assert spanned(batch) > spanned(singles)


def test_a_grid_is_the_same_after_a_restart_and_sending_it_twice_stores_it_once(service):
    card = turns.next_turn(service, ANA).question
    service.close()
    with closing(AnnotationService(service.workspace)) as restarted:
        assert turns.next_turn(restarted, ANA).question == card
        first, second = (turns.answer(restarted, ANA, card.ticket, "yn-s", 6) for _ in range(2))
        assert first == second and (first.standing.answers, first.standing.seconds) == (2, 6)
        with pytest.raises(StaleError):
            turns.answer(restarted, ANA, card.ticket.replace("W", "X", 1), "yyyy")
        assert len(restarted.answers("car")) == 3


def test_a_reply_follows_its_boxes_when_an_ingest_changes_their_ids(service, tmp_path):
    card = turns.next_turn(service, ANA).question
    moved = objects_of(card)[0]
    with service.lease:
        (row,) = (row for row in service.workspace.store.scenes().objects.to_pylist() if row["id"] == moved)
        rows = [
            ["new", *(row[key] for key in ("image_id", "name", *"xywh"))],
            [moved, row["image_id"], "x", 0, 0, 1, 1],
        ]
        table = write_rows(tmp_path / "objects.csv", [["object_id", "image_id", "name", *"xywh"], *rows])
        lacq.ingest(service.workspace, table, replace=True)
    turns.answer(service, ANA, card.ticket, "y---")
    assert [(answer.subject, answer.value) for answer in service.answers("car")] == [(("new",), "yes")]


def test_an_unreadable_or_missing_photograph_is_never_asked_about(service, demo_photos, tmp_path):
    folder = shutil.copytree(demo_photos, tmp_path / "photos")
    service.workspace.configure(images=(str(folder),))
    broken, missing, *_ = images = [p.image for p in turns.next_turn(service, ANA).question.samples[0].pictures]
    assert len(set(images)) > 2
    (folder / f"{broken}.jpg").write_text("not a photograph")
    (folder / f"{missing}.jpg").unlink()
    pictures = turns.next_turn(service, ANA).question.samples[0].pictures
    assert len(pictures) == 4 and not {broken, missing} & {picture.image for picture in pictures}
    begin_check(service, "car")
    shutil.rmtree(folder)
    assert turns.next_turn(service, ANA).question is None


def test_a_second_opinion_is_a_grid_and_history_is_replayed_after_a_restart(service, cars):
    estimates = [turns.next_turn(service, ANA).standing.estimate]
    for _ in range(3):
        card = turns.next_turn(service, ANA).question
        keys = "".join("y" if each in cars else "n" for each in objects_of(card))
        estimates.append(turns.answer(service, ANA, card.ticket, keys).standing.estimate)
    others = turns.next_turn(service, Assignment("car", "ben", turns.SECOND_OPINIONS, grids=True)).question
    assert objects_of(others) == [answer.subject[0] for answer in service.answers("car")[:6]]
    service.close()
    with closing(AnnotationService(service.workspace)) as restarted:
        points = progress.history(restarted, "car")
    assert points == [progress.Point(4 * step, e.precision, e.recall) for step, e in enumerate(estimates)]
