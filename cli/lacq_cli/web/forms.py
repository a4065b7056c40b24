"""What requests may hold, with the limits on each part."""

from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from lacq.core.class_names import MAX_NAME_LENGTH
from lacq.service.grid import Part
from lacq.service.search import Search
from lacq.service.spot_check import SIZE
from lacq.service.turns import Assignment

MAX_EXAMPLES = 1000

Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_LENGTH)]
Person = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
Word = Annotated[str, StringConstraints(max_length=40)]
Text = Annotated[str, StringConstraints(max_length=4000)]
Ids = Annotated[tuple[Text, ...], Field(min_length=1, max_length=2, description="An object's id, or a pair's ids.")]
Seconds = Annotated[float | None, Field(ge=0, le=1e7, description="How long the person took.")]
Page = Annotated[int, Field(ge=0)]
Coordinate = Annotated[float, Field(ge=0, le=1e9)]


class SignIn(BaseModel):
    token: Text


class Searching(BaseModel):
    text: Text = ""
    unnamed: bool = False
    like: list[Text] = Field(default=[], max_length=MAX_EXAMPLES)
    page: Page = 0

    @property
    def search(self) -> Search:
        return Search(self.text, self.unnamed, self.like)


class Photo(BaseModel):
    image: Text
    x: Coordinate = 0
    y: Coordinate = 0
    w: Coordinate = 1e9
    h: Coordinate = 1e9


class OfClass(BaseModel):
    name: Name


class Start(OfClass):
    examples: list[Ids] = Field(default=[], max_length=MAX_EXAMPLES)
    draw: int = Field(default=0, ge=0, le=MAX_EXAMPLES, description="In a simulation, draw this many instead.")
    arity: int = Field(default=1, ge=1, le=2, description="1 for a class, 2 for a relation.")


class OfAssignment(OfClass):
    by: Person
    questions: Word = Field(default="auto", description="auto, rules, similarity, objects, or others (second opinions)")

    @property
    def assignment(self) -> Assignment:
        return Assignment(self.name, self.by, self.questions)


class Reply(OfAssignment):
    ticket: Word
    key: Word
    seconds: Seconds = None


class Judgement(OfAssignment):
    ids: Ids
    key: Word
    seconds: Seconds = None


class Undo(OfAssignment):
    number: int


class Paging(OfClass):
    part: Part = "labelled"
    page: Page = 0
    ascending: bool = False
    photos: bool = False


class Checking(OfClass):
    size: int = Field(default=SIZE, ge=1, le=500)


class OfRule(OfClass):
    rule: Text


class Export(OfClass):
    format: Word = "csv"
    min_probability: float = Field(default=0.5, ge=0, le=1)
