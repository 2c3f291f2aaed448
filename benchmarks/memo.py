"""An encoder that embeds each distinct text once, so that folds and seeds do not pay for it again."""

import os
import re
from pathlib import Path

from lextally.learn.pretrained.cache import CachedEmbedding
from lextally.learn.pretrained.encoder import SentenceEncoder

ENCODER = "Xenova/all-MiniLM-L6-v2"  # This is MINILM in ONNX form.
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def short_name(encoder: str) -> str:
    return re.split("[/?]", encoder)[1]


class Memo(CachedEmbedding):
    """Pass it as `encoder=`. Quality sections only. With $LEXTALLY_MEMO set to a folder, it also lasts between runs."""

    def __init__(self, name: str, encoder: str = ENCODER) -> None:
        folder = os.environ.get("LEXTALLY_MEMO")
        file = Path(folder, f"{name}-{short_name(encoder)}.npz") if folder else None
        super().__init__(SentenceEncoder.open(encoder), file)
