"""How an encoder's makers turn a text into a vector, read from the files that sentence-transformers saves.

Each setting there is either honoured or refused by name: one that is ignored gives wrong vectors and no error.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from lextally.runtime.errors import InputError, check_choice

DEFAULT_MAX_TOKENS = 256  # For a bare export. Encoders are seldom trained on more, and time grows with every token.
MOST_TOKENS = 2**16  # A tokenizer with no limit writes a huge number instead.
SENTENCE_OUTPUT = "sentence_embedding"
SETTINGS_FILES = [
    "modules.json",
    "[0-9]_*/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "tokenizer_config.json",
    "config.json",
]

_OTHER_KINDS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "ForCTC")

# From an array of texts by tokens by values to one of texts by values.
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.max(axis=1),
    "mean": lambda tokens: tokens.mean(axis=1),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=1) / tokens.shape[1] ** 0.5,
    "weightedmean": lambda tokens: np.average(tokens, axis=1, weights=np.arange(1, tokens.shape[1] + 1)),
    "lasttoken": lambda tokens: tokens[:, -1],
}
# Before version 6, sentence-transformers wrote a flag for each pooling. Several are joined in this order.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


@dataclass(frozen=True)
class EncoderSettings:
    max_tokens: int = DEFAULT_MAX_TOKENS
    prompt: str = ""  # This goes before each text, unless its role has a prompt of its own.
    query_prompt: str | None = None
    document_prompt: str | None = None
    pool_prompt: bool = True
    lower_case: bool = False
    output: str | None = None  # The network's output to read. None is its first.
    pooling: tuple[str, ...] = ("mean",)  # Applies if that output has a vector for each token.
    dimensions: int | None = None  # Keep only this many values, as Matryoshka models allow.

    @classmethod
    def read(cls, folder: Path, outputs: list[str]) -> "EncoderSettings":
        """The settings of the encoder in `folder`, whose network has these `outputs`."""
        modules = read_json(folder / "modules.json") or []
        paths = {module["type"].rpartition(".")[2]: module["path"] for module in modules}
        pooling = read_json(folder / paths.get("Pooling", "1_Pooling") / "config.json")
        model = read_json(folder / "config_sentence_transformers.json")
        transformer = read_json(folder / "sentence_bert_config.json")
        prompts = model.get("prompts") or {}
        prompt = prompts[name] if (name := model.get("default_prompt_name")) else ""

        # A network with a sentence output has its pooling and all later modules inside it.
        whole = SENTENCE_OUTPUT in outputs
        if "Pooling" in paths and not pooling and not whole:
            raise InputError(f"The encoder {folder} lacks {paths['Pooling']}/config.json. Copy the whole folder.")
        if transformer.get("processing_kwargs"):
            raise _unsupported(folder, "processing_kwargs", "Use another encoder.")
        return cls(
            max_tokens=transformer.get("max_seq_length") or _length_limit(folder, bare=not modules),
            prompt=prompt or "",
            query_prompt=_named_prompt(prompts, "query"),
            document_prompt=_named_prompt(prompts, "document", "passage", "corpus"),
            pool_prompt=pooling.get("include_prompt", True),
            lower_case=bool(transformer.get("do_lower_case")),
            output=SENTENCE_OUTPUT if whole else None,
            pooling=_pooling_modes(pooling, folder),
            dimensions=model.get("truncate_dim"),
        )

    @classmethod
    def of_format_1(cls, folder: Path) -> "EncoderSettings":
        """What a model that stores no settings was trained with. Its weights fit these vectors and no others."""
        first_token = read_json(folder / "1_Pooling" / "config.json").get("pooling_mode_cls_token")
        return cls(pooling=("cls",) if first_token else ("mean",))

    def prompt_for(self, role: str) -> str:
        """A query or document without its own prompt takes the default, unless that belongs to the other side."""
        sides = {"query": self.query_prompt, "document": self.document_prompt}
        if (own := sides.get(role)) is not None:
            return own
        return "" if role in sides and self.prompt in sides.values() else self.prompt


def given_prompts(text: str) -> dict[str, Any]:
    """Read `query=...&document=...` as settings. Texts to classify take the query's prompt, as E5's makers advise."""
    fields = {"text": "prompt", "query": "query_prompt", "document": "document_prompt"}
    given = {}
    for role, _, prompt in (part.partition("=") for part in text.split("&") if part):
        check_choice("The role of an encoder's prompt", role, fields)
        given[fields[role]] = unquote(prompt)
    return {"prompt": given["query_prompt"]} | given if "query_prompt" in given else given


def check_convertible(folder: Path, source: str) -> None:
    """Refuse what is no text encoder or needs code of its own, before its weights are fetched."""
    config, modules = read_json(folder / "config.json"), read_json(folder / "modules.json")
    if "auto_map" in config or any(not module["type"].startswith("sentence_transformers.") for module in modules):
        raise InputError(
            f"The encoder {source} needs remote code, which lextally never runs. "
            "If you trust it, load it yourself in Python and pass the object as encoder."
        )
    if modules and (first := modules[0]["type"].rpartition(".")[2]) != "Transformer":
        raise _unsupported(source, f"a {first} module", "In Python, load it yourself and pass the object as encoder.")
    kind = architecture(folder)
    if not modules and ("vocab_size" not in config or kind.endswith(_OTHER_KINDS)):
        found = f"It is a {kind}." if kind else "It has no config.json, nor a tokenizer.json with a model.onnx."
        raise InputError(f"{source} is not a text encoder. {found}")


def architecture(folder: Path) -> str:
    config = read_json(folder / "config.json")
    return (config.get("architectures") or [config.get("model_type", "")])[0]


def _named_prompt(prompts: dict[str, str], *names: str) -> str | None:
    found = [prompts[name] for name in names if name in prompts]
    return next(filter(None, found), "") if found else None


def other_modules(folder: Path) -> list[str]:
    names = [module["type"].rpartition(".")[2] for module in read_json(folder / "modules.json")]
    return [name for name in names if name not in ("Transformer", "Pooling", "Normalize")]


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _unsupported(folder: Path | str, setting: str, remedy: str) -> InputError:
    return InputError(f"The encoder {folder} has {setting}, which lextally cannot apply. {remedy}")


def _pooling_modes(config: dict[str, Any], folder: Path) -> tuple[str, ...]:
    modes = config.get("pooling_mode") or [mode for flag, mode in _POOLING_FLAGS.items() if config.get(flag)] or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    for mode in modes:
        if mode not in POOLINGS:
            raise _unsupported(folder, f"the pooling mode {mode!r}", f"It knows: {', '.join(POOLINGS)}.")
    return tuple(modes)


def _length_limit(folder: Path, bare: bool) -> int:
    """The least of the tokenizer's limit and the network's. A `bare` export does not say what it was trained on."""
    limits = [
        read_json(folder / "tokenizer_config.json").get("model_max_length"),
        read_json(folder / "config.json").get("max_position_embeddings"),
        DEFAULT_MAX_TOKENS if bare else None,
    ]
    return min((int(limit) for limit in limits if limit and 0 < limit <= MOST_TOKENS), default=DEFAULT_MAX_TOKENS)
