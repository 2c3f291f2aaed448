"""The numbers that shape a model's answers without being learned. Every model and index stores its own.

The defaults are the values of the files that were saved before that was so, and must never change. To change a value
for new models, set it in `CURRENT`.
"""

from dataclasses import dataclass, field

from lextally.io.modelfile import SavedModel

# These weights suit short queries in a shop, where the grader knows best. search/retrieval.py describes the signals.
DEFAULT_WEIGHTS = {
    "main_bm25": 0.25,
    "coverage": 1.5,
    "main_coverage": 0.75,
    "phrase": 0.25,
    "latent": 0.25,
    "latent_feedback": 0.25,
    "meaning": 2.0,
    "main_meaning": 1.0,
    "same_query": 2.0,
    "grade": 6.0,
}
_FIRST_PASS = {"bm25": 1.0, "main_bm25": 0.4, "latent": 0.7, "meaning": 1.5}
_VIEW_WEIGHTS = {"words": 0.12, "characters": 0.18, "SVD": 0.1, "matches": 0.25, "other fields": 0.18, "embedding": 0.4}
_VIEW_SQUARINGS = {"SVD": 1, "matches": 2, "embedding": 2}


@dataclass(frozen=True)
class Constants:
    # Only words of these lengths are corrected. A long word may have two typos, and is seldom near a real word.
    shortest_corrected: int = 4
    longest_corrected: int = 30
    long_word: int = 8
    spelling_discount: float = 0.25  # A match loses this share of its score if all of it rests on corrections.

    # These shape the measures of how well two texts match.
    near_similarity: float = 0.5  # A word that is more similar than this to one of the field's is nearly found.
    near_words: int = 40  # Later words of a text only match exactly.
    paired_fields: int = 4  # Only this many fields are compared with one another.
    measure_k1: float = 1.2
    measure_b: float = 0.75
    svd_min_df: int = 3
    max_z_score: float = 4.0

    # The scale of a block of features sets how far ridge regression trusts it. Cross-validation chose them.
    query_scale: float = 0.5
    tfidf_scale: float = 0.3
    missing_scale: float = 0.42
    word_scale: float = 0.35
    beside_scale: float = 0.25
    cross_scale: float = 1.2
    embedding_scale: float = 0.7
    measure_scale: float = 0.08
    embedding_dimensions: int = 384  # Ridge regression uses no more, since each costs as much as a word in every row.
    crossed_words: int = 32  # Only this many words of each text are crossed with the other's.

    # The covariance of two rows of a query is a constant plus, for each view, a weight times a power of their cosine.
    base_covariance: float = 0.15
    view_weights: dict[str, float] = field(default_factory=_VIEW_WEIGHTS.copy)
    view_squarings: dict[str, int] = field(default_factory=_VIEW_SQUARINGS.copy)
    pattern_words: int = 6  # The view "matches" compares this many words of the query.
    pattern_similarity: float = 0.6  # That view counts a word as found above this similarity.
    # A mean of the neighbours' grades is smoothed towards this grade, on a scale from 0 to 1, with this weight.
    smoothing_grade: float = 0.6
    smoothing_weight: float = 0.1

    # These shape an index. Its latent space is fitted to one product in `latent_sample_step`, within the bounds.
    search_k1: float = 1.2
    search_b: float = 0.75
    latent_dimensions: int = 128
    latent_terms: int = 20_000
    latent_sample_step: int = 20
    latent_min_sample: int = 4_000
    latent_max_sample: int = 50_000

    # These shape retrieval.
    depth: int = 100  # BM25 gives this many candidates, and each other source up to half as many.
    stop_word_weight: float = 0.3
    corrected_word_weight: float = 0.8
    max_repeat_ratio: int = 3  # No prose repeats one word more than this many times as often as any other.
    related_terms: int = 16  # The latent space adds this many terms to a query, at most.
    min_related_share: float = 0.15  # Each needs this share of the best one's weight.
    first_pass: dict[str, float] = field(default_factory=_FIRST_PASS.copy)  # These weights pick the best few hits.
    feedback_hits: int = 4
    shared_hits: int = 10
    similar_queries: int = 30

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Constants":
        constants = cls(**saved.meta.get("constants", {}))
        saved.require(_is_like(vars(constants), vars(cls())), "its constants are out of range")
        return constants


def _is_like(value: object, default: object) -> bool:
    """Tell whether a stored value has the keys and the type of its default, and a size that could be meant."""
    if isinstance(value, dict) and isinstance(default, dict):
        return value.keys() == default.keys() and all(_is_like(value[key], default[key]) for key in default)
    return isinstance(value, int | float) and type(value) is type(default) and 0 < value <= 100_000


# With this k1, which bm25s also uses, long queries find more than with Lucene's 1.2, and short ones about as much.
CURRENT = Constants(search_k1=1.5)
