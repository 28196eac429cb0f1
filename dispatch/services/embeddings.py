"""Search by meaning, when REACH_EMBEDDING_MODEL names a model. It needs the `embeddings` extra."""

import functools
import logging
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from django.conf import settings

log = logging.getLogger(__name__)
LEAST_SIMILARITY = 0.3


def similarities(query: str, texts: Mapping[str, str]) -> dict[str, float]:
    """Cosines, for the texts that are near. Empty until the model has loaded: a download holds up no search."""
    if not (settings.REACH_EMBEDDING_MODEL and _loading().done()):
        return {}
    asked = _vector.__wrapped__(query)
    cosines = {name: float(asked @ _vector(text)) for name, text in texts.items()}
    return {name: cosine for name, cosine in cosines.items() if cosine >= LEAST_SIMILARITY}


@functools.lru_cache(maxsize=16384)
def _vector(text: str) -> Any:
    [vector] = _loading().result().embed([text])
    return vector / (vector @ vector) ** 0.5


@functools.cache
def _loading() -> Future[Any]:
    model: Future[Any] = Future()

    def load() -> None:
        try:
            model.set_result(_load(settings.REACH_EMBEDDING_MODEL))
        except Exception:
            log.exception("REACH_EMBEDDING_MODEL could not be loaded, so search goes by words alone until a restart")

    threading.Thread(target=load, name="embeddings", daemon=True).start()
    return model


def _load(name: str) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if name.lower() not in {model["model"].lower() for model in TextEmbedding.list_supported_models()}:
        # `dim` only describes the model; its vectors have whatever length it gives them.
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=0)
    folder = name if Path(name).is_dir() else None
    return TextEmbedding(name, str(Path(settings.REACH_DATA_DIR, "models")), threads=1, specific_model_path=folder)
