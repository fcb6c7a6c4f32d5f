"""How well ids follow people: HOTA (Luiten et al. 2021) and IDF1 (Ristani et al. 2016)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bonecast.tracking.assignment import best_assignment

_LEVELS = np.arange(1, 20) / 20 - 1e-12  # the similarities over which HOTA is averaged
_IDF1_LEVEL = 0.5


class Comparison(NamedTuple):
    """One frame's labelled people against its bodies."""

    people: Sequence[int]
    ids: Sequence[int]
    similarity: np.ndarray  # (people, ids), from 0 to 1


class IdentityScores:
    """Clips are pooled as TrackEval pools them, so each sighting weighs the same."""

    def __init__(self) -> None:
        self._matches, self._association = np.zeros((2, len(_LEVELS)))
        self._labelled = self._found = self._kept = 0

    def add(self, clip: Sequence[Comparison]) -> None:
        people, lives = np.unique([p for frame in clip for p in frame.people], return_counts=True)
        ids, spans = np.unique([n for frame in clip for n in frame.ids], return_counts=True)
        self._labelled += lives.sum()
        self._found += spans.sum()
        places = [
            (people.searchsorted(frame.people), ids.searchsorted(frame.ids)) for frame in clip
        ]
        either = lives[:, None] + spans
        shared, near = np.zeros((2, *either.shape))
        for (rows, columns), (_, _, similarity) in zip(places, clip, strict=True):
            rivals = similarity.sum(axis=0) + similarity.sum(axis=1)[:, None] - similarity
            shared[np.ix_(rows, columns)] += similarity / np.maximum(rivals, 1e-12)
            near[np.ix_(rows, columns)] += similarity >= _IDF1_LEVEL
        self._kept += near[_best_pairs(near)].sum()

        # Each frame's pairs favour the ids that follow a person best over the whole clip.
        alignment, matches = shared / (either - shared), np.zeros((*either.shape, len(_LEVELS)))
        for (rows, columns), (_, _, similarity) in zip(places, clip, strict=True):
            pairs = _best_pairs(alignment[np.ix_(rows, columns)] * similarity)
            matches[rows[pairs[0]], columns[pairs[1]]] += similarity[pairs][:, None] >= _LEVELS
        self._matches += matches.sum(axis=(0, 1))
        self._association += (matches**2 / (either[..., None] - matches)).sum(axis=(0, 1))

    def figures(self) -> dict[str, float]:
        if not self._labelled:
            return {}
        sightings = self._labelled + self._found
        detection = self._matches / (sightings - self._matches)
        association = self._association / np.maximum(self._matches, 1)
        figures = {
            "hota": np.sqrt(detection * association).mean(),
            "detection_accuracy": detection.mean(),
            "association_accuracy": association.mean(),
            "idf1": 2 * self._kept / sightings,
        }
        return {name: round(float(value), 3) for name, value in figures.items()}


def _best_pairs(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns = best_assignment(scores) if scores.size else np.zeros(0, int)
    return np.flatnonzero(columns >= 0), columns[columns >= 0]
