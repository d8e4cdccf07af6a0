"""llama.cpp, through the bindings of its C API in llama-cpp-python. A step is one call of llama_decode."""

import ctypes
import logging
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.engines.language import CONTEXT, FedEngine, Feed, Logits, Tokens

BATCH_TOKENS = 2048  # llama.cpp's default, which it splits into steps of 512


@cache
def library() -> Any:
    import llama_cpp

    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
    llama_cpp.llama_backend_init()
    return llama_cpp


def quantize(source: Path, path: Path, format: str) -> None:
    api = library()
    options = api.llama_model_quantize_default_params()
    options.ftype = getattr(api, f"LLAMA_FTYPE_MOSTLY_{format.upper()}")
    if api.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(options)):
        raise RuntimeError(f"llama.cpp cannot quantize {source} to {format}")


class LlamaCpp(FedEngine):
    """All other settings are llama.cpp's defaults, so it repacks the weights for this processor."""

    def __init__(self, path: Path, threads: int, flash_attention: bool, cache_dtype: str = "f16") -> None:
        self.api = api = library()
        model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
        if not model:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        self.vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))
        options = api.llama_context_default_params()
        options.n_ctx, options.n_batch = CONTEXT, BATCH_TOKENS
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(flash_attention)
        options.type_k = options.type_v = getattr(api, f"GGML_TYPE_{cache_dtype.upper()}")
        self.short, self.long = (api.llama_init_from_model(model, options) for _ in range(2))

    def start(self, is_long: bool = False) -> Feed:
        context = self.long if is_long else self.short
        self.api.llama_memory_clear(self.api.llama_get_memory(context), False)
        return partial(self.decode, context)

    def decode(self, context: Any, tokens: Tokens, all_logits: bool = False) -> Logits:
        """Returns a view of the context's own logits."""
        ids = (self.api.llama_token * len(tokens))(*tokens)
        batch = self.api.llama_batch_get_one(ids, len(tokens))
        if all_logits:
            batch.logits = (ctypes.c_int8 * len(tokens))(*[1] * len(tokens))
        if status := self.api.llama_decode(context, batch):
            raise RuntimeError(f"llama_decode returned {status}")
        rows = len(tokens) if all_logits else 1
        return np.ctypeslib.as_array(self.api.llama_get_logits(context), (rows, self.vocabulary))

    def all_logits(self, tokens: Tokens) -> Logits:
        self.start()
        return self.decode(self.short, tokens, all_logits=True).copy()
