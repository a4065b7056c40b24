"""What requests may hold, with the limits on each part."""

from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from lacq.core.class_names import MAX_NAME_LENGTH
from lacq.service.image_source import MAX_SIDE
from lacq.service.review import Part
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


class Entering(BaseModel):
    by: Person
    browser: Word = Field(description="Anything that tells one browser from another.")


class Searching(BaseModel):
    text: Text = ""
    unnamed: bool = False
    like: list[Text] = Field(default=[], max_length=MAX_EXAMPLES)
    annotated: bool = Field(default=False, description="Look for the words in annotations only.")
    page: Page = 0

    @property
    def search(self) -> Search:
        return Search(self.text, self.unnamed, self.like, self.annotated)


class Photo(BaseModel):
    image: Text
    x: Coordinate = 0
    y: Coordinate = 0
    w: Coordinate = 1e9
    h: Coordinate = 1e9
    side: int = Field(default=MAX_SIDE, ge=1, le=MAX_SIDE, description="The most pixels on either side.")


class OfClass(BaseModel):
    name: Name


class OfClasses(BaseModel):
    name: Name | None = Field(default=None, description="Without it, all classes.")


class PageOfClass(OfClass):
    page: Page = 0


class Renaming(OfClass):
    to: Name


class Start(OfClass):
    examples: list[Ids] = Field(default=[], max_length=MAX_EXAMPLES)
    draw: int = Field(default=0, ge=0, le=MAX_EXAMPLES, description="In a simulation, draw this many instead.")
    arity: int = Field(default=1, ge=1, le=2, description="1 for a class, 2 for a relation.")
    is_new: bool = Field(default=False, description="Refuse a name that is taught.")


class OfAssignment(OfClass):
    by: Person
    questions: Word = Field(default="auto", description="auto, rules, similarity, objects, or others (second opinions)")
    grids: bool = Field(default=False, description="Ask about objects several at a time.")

    @property
    def assignment(self) -> Assignment:
        return Assignment(self.name, self.by, self.questions, self.grids)


class Reply(OfAssignment):
    ticket: Annotated[str, StringConstraints(max_length=200_000)]
    key: Word = Field(description="For several objects, a letter for each: y, n, s, or - for no answer.")
    seconds: Seconds = None


class Judgement(OfAssignment):
    ids: Ids
    key: Word
    seconds: Seconds = None


class Undo(OfAssignment):
    number: int


class OfStep(OfClass):
    by: Person
    at: Word


class Answers(OfClass):
    pictures: int = Field(default=0, ge=0, description="How many of the first lines get their object's picture.")


class Paging(PageOfClass):
    part: Part = "labelled"
    ascending: bool = False
    photos: bool = False
    listing: Word | None = Field(default=None, description="That of an earlier page, whose order is to be kept.")


class Checker(OfClass):
    by: Person | None = None


class Checking(Checker):
    size: int = Field(default=SIZE, ge=1, le=500)
    unlabelled: int = Field(default=0, ge=0, le=500, description="How many other objects to draw, for recall.")


class OfRule(OfClass):
    rule: Text


class Export(OfClasses):
    format: Word = "csv"
    min_probability: float = Field(default=0.5, ge=0, le=1)
