"""Class names as English nouns: their articles and their number."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


def vocabulary(words: str) -> frozenset[str]:
    """A set of words. An underscore stands for a space."""
    return frozenset(map(spaced, words.split()))


def spaced(name: str) -> str:
    return re.sub(r"(?<=[^\W_])_(?=[^\W_])", " ", name)


_UNIQUE = vocabulary("air background ceiling floor foreground ground horizon moon ocean sea sky sun")
_MASS = vocabulary("""
    artwork asphalt bacon baggage bark basil beef beer blood bread broccoli butter cabbage cardboard cauliflower celery
    cement cereal cheese chocolate cilantro clothing coffee concrete corn cream cutlery debris dirt dough dust equipment
    fabric flour foam fog foliage food frosting fruit fur furniture garbage garlic gear graffiti grass gravel gravy
    greenery hair ham hay honey ice icing jewelry juice ketchup land laundry lettering lettuce liquid litter luggage
    machinery makeup mayonnaise meat metal milk mist moss mud mulch mustard oatmeal oil paint paper parsley pasta
    pavement pepperoni plastic popcorn pork produce rain rice rust salad salt sand sauce seafood seaweed shampoo
    silverware skin smoke snow soap soda soil soup spaghetti spinach steam sugar sunlight sushi syrup tape tea terrain
    text tofu toothpaste traffic trash underwear vegetation wallpaper water wheat wine wood wool writing yogurt
""")
_PAIRS = vocabulary("""
    binoculars earphones eye_glasses eyeglasses glasses goggles headphones jeans leggings pajamas pants pliers scissors
    shorts ski_pants skis slacks snow_pants sunglasses tights tongs trousers
""")
_PLURAL = vocabulary("cacti cattle children feet geese men menus mice oxen people police skis taxis teeth women")
_SINGULAR_WITH_S = re.compile(r"(ss|us|is|'s|\b(atlas|canvas|gas|lens|rhinoceros|series|species|thermos))$")
_VOWEL_SOUND = re.compile(r"(?!eu|ewe|one\b|uni(?![dmn])|u[bfkrst][aeiou])[aeiou8]|hour|honest|heir|(suv|lcd|led|rv)\b")


@dataclass(frozen=True)
class Noun:
    """A class name. Its last word, or the one before "of", decides its grammar."""

    name: str

    @property
    def text(self) -> str:
        return spaced(self.name)

    @property
    def plural(self) -> bool:
        return self._head in _PLURAL or (self._head.endswith("s") and not _SINGULAR_WITH_S.search(self._head))

    def some(self, adjectives: Sequence[str] = ()) -> str:
        """A kite, an old kite, grass, trees, the sky."""
        words = " ".join([*adjectives, self.text])
        if self.text.lower() in _UNIQUE and not adjectives:
            return f"the {words}"
        return words if self._uncounted else f"{'an' if _VOWEL_SOUND.match(words.lower()) else 'a'} {words}"

    def another(self, adjectives: Sequence[str] = ()) -> str:
        return " ".join(["other" if self._uncounted else "another", *adjectives, self.text])

    def one(self) -> str:
        """What a single object of the class is: a kite, a pair of pants."""
        if self.text == "clothes":
            return "a piece of clothing"
        return f"a pair of {self.text}" if self.paired else self.some()

    @property
    def paired(self) -> bool:
        return self.text.lower() in _PAIRS

    @property
    def _uncounted(self) -> bool:
        return self.plural or self._head in _MASS

    @property
    def _head(self) -> str:
        return self.text.lower().partition(" of ")[0].rpartition(" ")[2]
