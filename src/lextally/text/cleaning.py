"""What the user asks of cleaning: the names of steps, and word lists by name or by file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from lextally.runtime.errors import InputError, check_choice

# The steps are listed in the order in which they run. The user's replacements run after "contractions".
STEPS = (
    "html", "urls", "emails", "hashtags", "mentions", "dashes", "identifiers", "case", "stretch", "contractions",
    "numbers", "punctuation", "profanity", "stop-words", "lemmas", "accents", "stems",
)  # fmt: skip
TOKENISING_STEPS = STEPS[: STEPS.index("stretch")]  # The others work on the distinct words afterwards.
TOKEN_RULES = ("words", "whitespace", "sklearn")
# These languages have a packaged stop list, and so may be given by name as well as by code.
LANGUAGES = {
    "en": "english", "de": "german", "es": "spanish", "fr": "french", "it": "italian", "nl": "dutch",
    "pt": "portuguese", "ru": "russian",
}  # fmt: skip

WordList = str | Path | Iterable[str]


@dataclass(frozen=True)
class Cleaning:
    """Cleaning steps to add to a job's own, as in `Cleaning("html,urls,lemmas")`.

    Parameters
    ----------
    steps : str or list of str, default ()
        The steps to add, in a list or joined by commas. `no-STEP` drops one of the job's steps, and `none` drops all.
    language : str, default "en"
        The language of the stems, lemmas and packaged word lists.
    stop_words, profanity : str, path or list of str, optional
        A language, a file with a word on each line, several of those joined by "+", or the words themselves.
        Giving one turns its step on.
    replace : dict or path, optional
        Phrases and their replacements, as a dict or a table of two columns.
    tokens : {"words", "whitespace", "sklearn"}, default "words"
        Use "whitespace" for text that is already tokenised, and "sklearn" for CountVectorizer's tokens and stop list.
    """

    steps: str | Iterable[str] = ()
    language: str = "en"
    stop_words: WordList | None = None
    replace: str | Path | Mapping[str, str] | None = None
    profanity: WordList | None = None
    tokens: str = "words"

    def __post_init__(self) -> None:
        check_choice("tokens", self.tokens, TOKEN_RULES)
        names = self.steps.split(",") if isinstance(self.steps, str) else self.steps
        steps = tuple(name.strip().lower().replace("_", "-") for name in names if name.strip())
        for step in steps:
            if step != "none" and step.removeprefix("no-") not in STEPS:
                raise InputError(f"There is no cleaning step {step!r}. Choose from: {', '.join(STEPS)}.")
        object.__setattr__(self, "steps", steps)
        language = self.language.strip().lower().replace("_", "-").partition("-")[0]  # pt-BR is Portuguese.
        object.__setattr__(self, "language", {name: code for code, name in LANGUAGES.items()}.get(language, language))

    @classmethod
    def of(cls, cleaning: "Cleaning | str | None") -> "Cleaning":
        """Accept a Cleaning, or its list of steps alone."""
        return cleaning if isinstance(cleaning, Cleaning) else cls(cleaning or ())

    def steps_over(self, default: Iterable[str]) -> tuple[str, ...]:
        chosen = set() if "none" in self.steps else set(default)
        lists = {"stop-words": self.stop_words, "profanity": self.profanity}
        chosen.update(self.steps, (step for step, words in lists.items() if words is not None))
        return tuple(step for step in STEPS if step in chosen and f"no-{step}" not in self.steps)
