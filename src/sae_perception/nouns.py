"""Finds the nouns of English text, from function words and a dictionary of word classes."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

import lemminflect

_ONE = frozenset(["a", "an", "one", "another", "each", "every", "this"])
_DETERMINERS = _ONE | frozenset(
    """the these those his her its their my your our some several many few any no
    both other all various multiple more most two three four five six seven
    eight nine ten 's""".split()
)
_BE = frozenset("""is are was were be been being am appears appear seems seem""".split())
_BEFORE_A_VERB = frozenset(
    """i you he she it we they that which who to can could may might must shall
    should will would do does did not also""".split()
)
_FUNCTION_WORDS = (_DETERMINERS | _BE | _BEFORE_A_VERB) | frozenset(
    """and or but nor so as if than then while when where whose what how why
    because although though there here them him us me has have had having of in
    on at by for from with without into onto upon over under underneath above
    below beneath behind beside besides between among amidst around along
    alongside across against through throughout toward towards near nearby next
    inside outside within atop about up down off out away together like such
    including past during before after due very too just only even well yet
    either neither itself themselves others ones something someone anything
    nothing visible present overall""".split()
)
_NOUNS_IN_ING = frozenset(
    """building ceiling painting railing clothing frosting icing bedding awning
    drawing""".split()
)
_TOKEN = re.compile(r"[^\W_]+(?:-[^\W_]+)*|'s\b|[^\w\s]|\n")


class Noun(NamedTuple):
    name: str
    """Singular and lower-case, with the word that makes it a compound: "watering can"."""
    start: int
    end: int
    certain: bool = True
    """False of a word that is only spelt like a noun where it stands."""


@lru_cache(maxsize=1 << 16)
def singular(word: str) -> str:
    lemmas = lemminflect.getAllLemmas(word)
    if not lemmas and re.fullmatch(r"[a-z]+[^su]s", word):
        return word[:-1]
    return str(lemmas.get("NOUN", [word])[0])


def nouns_in(text: str, compounds: Collection[str] = ()) -> Iterator[Noun]:
    """The head of each noun phrase, but for those that the text denies: "no dog".

    `compounds` are names that keep an adjective: "hot dog".
    """
    tokens = list(_TOKEN.finditer(text.replace("\u2019", "'")))
    words = [".", *(token.group().lower() for token in tokens), ".", "."]
    first = 1  # of the phrase
    for n in range(1, len(words) - 1):
        if not _ends_phrase(words, first, n):
            continue
        if n > first and _is_head(words, first, n - 1) and not _is_denied(words, first):
            head, modifier = words[n - 1], words[n - 2] if n - 2 >= first else ""
            name = "person" if head == "people" else singular(head)
            name = head if head in _lemmas(head).get("NOUN", ()) and head != "people" else name
            if f"{modifier} {name}" in compounds or _makes_compound(modifier):
                yield Noun(f"{modifier} {name}", tokens[n - 3].start(), tokens[n - 2].end())
            else:
                yield Noun(name, *tokens[n - 2].span())
        first = n + 1


def lookalikes(text: str, nouns: Collection[Noun]) -> Iterator[Noun]:
    """The other words that could be read as nouns: "bus" in "bus stop", "orange" in "is orange"."""
    for token in _TOKEN.finditer(text):
        word = token.group().lower()
        if word not in _FUNCTION_WORDS and all(token.end() != noun.end for noun in nouns):
            bases = (*_lemmas(word).get("NOUN", ())[:1], *_lemmas(word).get("VERB", ())[:1])
            for base in dict.fromkeys(base for base in bases if "NOUN" in _lemmas(base)):
                yield Noun(base, *token.span(), certain=False)


@lru_cache(maxsize=1 << 16)
def _lemmas(word: str) -> dict[str, tuple[str, ...]]:
    """By word class. What the dictionary lacks is judged by its ending."""
    if known := lemminflect.getAllLemmas(word):
        return dict(known)
    adjective = "-" in word[2:] or word.endswith(("ed", "ish", "ous", "ful", "al", "ic"))
    return {"ADV" if word.endswith("ly") else "ADJ" if adjective else "NOUN": ()}


def _is_noun(word: str) -> bool:
    return "NOUN" in _lemmas(word) and "ADJ" not in _lemmas(word)


def _makes_compound(word: str) -> bool:
    return bool(word) and (_is_noun(word) or (word.endswith("ing") and "ADJ" not in _lemmas(word)))


def _ends_phrase(words: list[str], first: int, n: int) -> bool:
    before, word, after = words[n - 1 : n + 2]
    classes = _lemmas(word)
    if word == "can" and (n > first or before in _DETERMINERS):
        return after in ("be", "also", "not") or after in _lemmas(after).get("VERB", ())
    if word in _FUNCTION_WORDS or not "a" <= word[0] <= "z" or set(classes) == {"ADV"}:
        return True
    if "VERB" not in classes or word in _NOUNS_IN_ING:
        return False
    inflected = word not in classes["VERB"]
    participle = inflected and not word.endswith("s")
    if n == first and before in _DETERMINERS:
        return False
    if after in _DETERMINERS - {"'s", "each", "one"}:
        return True
    if n == first:
        opens_phrase = after not in _FUNCTION_WORDS and after[0].isalpha()
        if participle:
            return before in _BE or not opens_phrase
        return "NOUN" not in classes or (before in _BEFORE_A_VERB and before != "to")
    # "A man stands by" cannot be a plural.
    counted = (
        words[first - 1] in _ONE and words[first] != "dozen" and word not in classes.get("NOUN", ())
    )
    if inflected and not participle and (counted or "NOUN" not in classes):
        return True
    if not _is_noun(before):
        return False
    if "NOUN" not in classes:
        return not (word.endswith("ing") and after in ("table", "room", "can", "machine"))
    plural = before == "people" or singular(before) != before
    if participle or (plural and not inflected):
        return before != "sports"
    # "The man stands by", but "The kitchen sinks are".
    is_subject = words[max(first - 2, 0)] in ".,\n"
    return inflected and is_subject and after not in _BE | {"and", "have", ",", ":", "*"}


def _is_denied(words: list[str], first: int) -> bool:
    earlier, last = words[max(first - 2, 0)], words[first - 1]
    return last in ("no", "without", "any") or (last in _ONE and earlier in ("not", "without"))


def _is_head(words: list[str], first: int, n: int) -> bool:
    word, classes = words[n], _lemmas(words[n])
    if "ADJ" not in classes:
        return "NOUN" in classes
    # "An orange on" and "a remote, a cup", but not "is orange" or "a large, white bus".
    listed = words[n + 1] in (",", "and", "or") and words[n + 2] not in _DETERMINERS
    return words[first - 1] in _DETERMINERS and not listed and not word.endswith(("er", "est"))
