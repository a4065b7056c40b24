"""The interface that both stores implement."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from kgstore.progress import Progress, silent
from kgstore.records import Answer, ClassSpec, Moves, Publication, RuleRecord
from kgstore.rules.rule import Rule
from kgstore.scenes import Counts, Scenes


class Store(Protocol):
    """One workspace's graph. Each write is one commit, and each failure is a `StoreError`."""

    def version(self) -> str:
        """A token that changes whenever the scenes or the known names do."""

    def counts(self) -> Counts: ...

    def known(self) -> tuple[str, ...] | None:
        """The known names where the others are withheld, or None where every name is known."""

    def load(
        self,
        scenes: Scenes,
        *,
        known: Collection[str] | None,
        progress: Progress = silent,
        version: str | None = None,
        moves: Moves | None = None,
    ) -> None:
        """Store whole, checked images, each in place of any stored image with its id, and set the known names.

        The same commit sets the version: to `version`, or else to a new token. It also makes every class's
        class a simulation if names are withheld, and no simulation if none is. Examples and answers about an
        object follow its `moves`, or are withdrawn.
        """

    def scenes(self) -> Scenes: ...

    def coverage(self, rule: Rule) -> int:
        """How many distinct objects, or pairs, satisfy the body, as counted by Cypher.

        A class atom holds for objects with that name, and for those that a published outcome labels with it.
        While it is the name of a simulated class, only its labels match. Relations work in the same way.
        """

    def class_specs(self) -> list[ClassSpec]:
        """In their order."""

    def put_class_specs(self, specs: Sequence[ClassSpec]) -> None:
        """Add classes, each in place of any with its name.

        The same commit withdraws the synthetic answers of one that stops being simulated.
        """

    def forget(self, name: str) -> None:
        """Remove a class and its outcome, and withdraw its answers."""

    def answers(self) -> list[Answer]:
        """Every answer, withdrawn or not, oldest first."""

    def add_answer(self, answer: Answer, rule: RuleRecord | None = None) -> Answer:
        """Commit an answer, linked to the rule that it is about if there is one, and return it with its number.

        The same commit withdraws its respondent's earlier answers to that question.
        """

    def withdraw(self, number: int) -> None: ...

    def revise(
        self,
        *,
        withdraw: Collection[int] = (),
        forget: Collection[str] = (),
        specs: Sequence[ClassSpec] = (),
        add: Sequence[Answer] = (),
        rules: Mapping[int, RuleRecord] | None = None,
    ) -> None:
        """`withdraw`, `forget`, `put_class_specs` and `add_answer`, in this order, for any number, in one commit.

        `rules` holds the rule that an answer is about, by the number that the answer comes with.
        """

    def asked_rules(self) -> dict[int, RuleRecord]:
        """The rule that each answer is about, by the answer's number."""

    def rules(self) -> list[RuleRecord]:
        """The rules of published outcomes and of answers in force."""

    def publish(self, outcome: Publication) -> None: ...

    def outcome(self, name: str) -> Publication | None: ...

    def fingerprints(self) -> dict[str, str]:
        """The fingerprint of each published outcome."""

    def close(self) -> None: ...
