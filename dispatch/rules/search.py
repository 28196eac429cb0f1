"""Ranks capabilities by the words of a query, in English or Chinese and in spite of typos."""

import functools
import itertools
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import snowballstemmer
from anyascii import anyascii
from rapidfuzz import process
from rapidfuzz.distance import JaroWinkler

_HAN = r"\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_RUN = re.compile(rf"([{_HAN}]+)|([^\W_{_HAN}]+)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_FILLER = re.compile(r"an?|and|are|be|by|can|do|for|from|how|i|in|is|it|me|my|of|on|or|please|that|the|this|to|with")
_SHORTEST_WITH_TYPOS = 4
_LEAST_SIMILARITY = 0.88
_INFLECTED = 0.9
_LEAST_SHARE_OF_CHARACTERS = 0.5


class Entry(NamedTuple):
    name: str
    tags: str
    description: str


class Term(NamedTuple):
    """Chinese has no spaces, so it is matched by characters and their pairs. Its typos sound alike, hence `sound`."""

    kind: Literal["word", "pair", "sound", "character"]
    text: str


_FIELD_WEIGHTS = (1.0, 0.8, 0.6)  # in the order of `Entry`
_KIND_WEIGHTS = {"word": 1.0, "pair": 0.5, "sound": 0.5, "character": 0.25}


def rank(query: str, entries: Mapping[str, Entry]) -> dict[str, float]:
    """Scores between 0 and 1 for the entries that match: the share of the query found, rare terms counting most."""
    wanted = set(_terms(query))
    indexed = {name: _weighted_terms(entry) for name, entry in entries.items()}
    words = list({term.text for terms in indexed.values() for term in terms if term.kind == "word"})
    characters = sum(term.kind == "character" for term in wanted)
    scores, evidence, possible = defaultdict[str, float](float), defaultdict[str, float](float), 0.0
    for term in wanted:
        alike = _alike(term, words)
        hits = {
            name: max(terms[other] * alike[other] for other in shared)
            for name, terms in indexed.items()
            if (shared := terms.keys() & alike.keys())
        }
        weight = _KIND_WEIGHTS[term.kind] * math.log(1 + len(entries) / max(len(hits), 1))
        possible += weight
        for name, quality in hits.items():
            scores[name] += weight * quality
            evidence[name] += 1 / characters if term.kind == "character" else 1
    return {name: score / possible for name, score in scores.items() if evidence[name] > _LEAST_SHARE_OF_CHARACTERS}


def _alike(term: Term, words: list[str]) -> dict[Term, float]:
    """Jaro-Winkler forgives slips (`tiket`), and stems forgive endings (`closing`)."""
    if term.kind != "word" or len(term.text) < _SHORTEST_WITH_TYPOS - 1:
        return {term: 1}
    near = process.extract(term.text, words, scorer=JaroWinkler.similarity, score_cutoff=_LEAST_SIMILARITY, limit=20)
    alike = {
        Term("word", word): similarity**4
        for word, similarity, _ in near
        if max(len(word), len(term.text)) >= _SHORTEST_WITH_TYPOS and len(word) >= _SHORTEST_WITH_TYPOS - 1
    }
    inflected = {Term("word", word): _INFLECTED for word in words if _stem(word) == _stem(term.text)}
    return alike | inflected | {term: 1, Term("sound", term.text): _KIND_WEIGHTS["sound"]}


@functools.lru_cache(maxsize=65536)
def _stem(word: str) -> str:
    return str(snowballstemmer.stemmer("english").stemWord(word))


@functools.lru_cache(maxsize=16384)
def _weighted_terms(entry: Entry) -> dict[Term, float]:
    fields = reversed(list(zip(entry, _FIELD_WEIGHTS, strict=True)))  # the weightiest last, so that it wins
    return {term: weight for text, weight in fields for term in _terms(text)}


def _terms(text: str) -> Iterator[Term]:
    for chinese, run in _RUN.findall(unicodedata.normalize("NFKC", text)):
        for word in {run, *_CAMEL_HUMP.split(run)} - {""}:
            if not _FILLER.fullmatch(plain := anyascii(word).lower()):
                yield Term("word", plain)
        yield from (Term("character", character) for character in chinese)
        for pair in map("".join, itertools.pairwise(chinese)):
            yield Term("pair", pair)
            yield Term("sound", anyascii(pair).lower())
