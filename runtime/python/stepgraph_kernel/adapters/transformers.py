"""Transformers, with the packages that hold its tokenizers and weights."""

import os

from ..packages import BuiltinAdapter


def _prepare_fork(transformers: object) -> str | None:
    """In a fork, tokenizers goes on without its threads, unless it has been told to use them."""
    told = os.environ.get("TOKENIZERS_PARALLELISM", "").lower() not in ("", "off", "false", "f", "no", "n", "0")
    return "TOKENIZERS_PARALLELISM is set" if told else None


adapter = BuiltinAdapter("transformers", includes=["tokenizers", "safetensors"], prepare_fork=_prepare_fork).knowing(
    seeders=["set_seed", "enable_full_determinism", "Trainer", "train"], survives_fork=["tokenizers"]
)
