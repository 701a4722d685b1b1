"""Transformers, with the packages that hold its tokenizers and weights."""

from ..packages import BuiltinAdapter

adapter = BuiltinAdapter("transformers", includes=["tokenizers", "safetensors"]).knowing(
    seeders=["set_seed", "enable_full_determinism", "Trainer", "train"]
)
