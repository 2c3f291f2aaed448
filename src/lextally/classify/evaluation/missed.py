"""The classes that a model mostly misses, and the remedy, in words for the terminal and the report."""

from lextally.classify.evaluation.figures import Evaluation
from lextally.runtime.errors import option
from lextally.runtime.wording import shorten

_NAMED_CLASSES = 5


def describe_missed(result: Evaluation) -> list[str]:
    """Write a sentence for each of the first missed classes, and one for the trade-off if there is one."""
    missed, trade_off = result.missed_classes, result.trade_off
    flag = trade_off and option(trade_off.option, True)
    sentences = []
    for score in missed[:_NAMED_CLASSES]:
        remedy = f", or {trade_off.recall[score.label]:.1%} with {flag}" if trade_off else ""
        found = f"it finds {score.recall:.1%} of {score.rows:,} rows{remedy}"
        sentences.append(f"The model mostly misses {shorten(score.label)!r}: {found}.")
    if missed[_NAMED_CLASSES:]:
        sentences.append(f"In all, it mostly misses {len(missed):,} classes.")
    if trade_off:
        sentences.append(
            f"Training with {flag} takes macro-F1 from {result.macro_f1:.3f} to {trade_off.macro_f1:.3f}, "
            f"and accuracy from {result.accuracy:.2%} to {trade_off.accuracy:.2%}, on the same rows."
        )
    return sentences
