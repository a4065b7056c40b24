"""How the labels of one fit reach later fits. Training and `predict` both go through the stages in this way."""

from collections.abc import Sequence

import msgspec

from lacq.core.conflicts import Competitor, ConflictResolver
from lacq.core.labels import Labels
from lacq.core.learned_labels import Learned
from lacq.training.scope import Scope

_SAVED_AS = {"scope": "view", "competitors": "entrants", "peers": "field"}


class Stage(msgspec.Struct, frozen=True, rename=_SAVED_AS):
    """One fit's place in the cascade. It builds on its peers of a lower order, and competes with all of them."""

    scope: Scope
    competitors: tuple[Competitor, ...]  # its classes
    peers: tuple[int, ...]  # indexes of stages, its own among them
    is_stand_in: bool  # fitted only for later stages to build on


class Cascade:
    """The caller labels each stage in turn and adds its claims. A stage that is left out takes no part."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._stages = stages
        self._claims: dict[Competitor, Labels] = {}

    def add(self, competitor: Competitor, claims: Labels) -> None:
        self._claims[competitor] = claims

    def learned(self, stage: Stage) -> tuple[Learned, ...]:
        """The earlier labels that this stage's rules may mention."""
        order = stage.competitors[0].order
        claims = self._claims_of(stage.peers)
        return ConflictResolver({each: claims[each] for each in claims if each.order < order}).learned()

    def resolvers(self) -> dict[Competitor, ConflictResolver]:
        """For each class that was added, stand-ins aside, what turns its own labels into its final ones."""
        stages = [stage for stage in self._stages if not stage.is_stand_in and stage.competitors[0] in self._claims]
        shared = {peers: ConflictResolver(self._claims_of(peers)) for peers in {stage.peers for stage in stages}}
        return {each: shared[stage.peers] for stage in stages for each in stage.competitors}

    def _claims_of(self, peers: Sequence[int]) -> dict[Competitor, Labels]:
        return {
            each: self._claims[each] for at in peers for each in self._stages[at].competitors if each in self._claims
        }
