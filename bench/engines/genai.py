"""onnxruntime-genai and OpenVINO GenAI, as engines for language models."""

import json
import subprocess
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from bench.engines.first_result import openvino_settings
from bench.engines.language import CONTEXT, FedEngine, Feed, LanguageEngine, Tokens, time_feed

# PyTorch is imported first, since it may need a newer C++ library than the one that onnxruntime-genai loads.
BUILDER = "import runpy, torch; runpy.run_module('onnxruntime_genai.models.builder', run_name='__main__')"


def build_for_onnxruntime(python: Path, source: Path, precision: str, path: Path) -> None:
    """Quantizes a Hugging Face folder with the model builder, by blocks of 32 and with int8 activations."""
    command = [str(python), "-c", BUILDER, "--execution_provider=cpu"]
    command += [f"--input={source}", f"--output={path}", f"--cache_dir={path.parent / 'cache'}"]
    command += [f"--precision={precision}", "--extra_options", "hf_token=false"]
    command += ["prune_lm_head=true"]  # It then computes only the last token's logits, as the others do.
    subprocess.run(command, check=True, capture_output=True, text=True)


class OnnxRuntimeGenAI(FedEngine):
    def __init__(self, path: Path, threads: int) -> None:
        import onnxruntime_genai as genai

        config = genai.Config(str(path))
        config.overlay(
            json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}})
        )
        self.genai, self.model = genai, genai.Model(config)

    def start(self, is_long: bool = False) -> Feed:
        options = self.genai.GeneratorParams(self.model)
        options.set_search_options(max_length=CONTEXT)
        generator = self.genai.Generator(self.model, options)

        def feed(tokens: Tokens) -> Any:
            generator.append_tokens(np.array(tokens, np.int32))
            return generator.get_logits()

        return feed


class OpenVinoGenAI(LanguageEngine):
    """It gives no logits, so a step appends its own greedy token. Its prefix cache has the long sequence."""

    def __init__(self, path: Path, threads: int) -> None:
        import openvino
        import openvino_genai

        self.tensor = openvino.Tensor
        self.pipeline = openvino_genai.LLMPipeline(path, "CPU", **openvino_settings(threads))

    def generate(self, prompt: Tokens, count: int = 1) -> Any:
        tokens = self.tensor(np.array([prompt], np.int64))
        return self.pipeline.generate(tokens, max_new_tokens=count, ignore_eos=True, do_sample=False)

    def likeliest(self, prompt: Tokens) -> int:
        return int(self.generate(prompt).tokens[0][0])

    def time_prompt(self, prompt: Tokens) -> float:
        return time_feed(self.generate, prompt)

    def time_decoding(self, prompt: Tokens, tokens: Tokens) -> float:
        result = self.generate(prompt, 1 + len(tokens))
        return float(median(result.perf_metrics.raw_metrics.m_durations[-len(tokens) :])) / 1000

    def fill(self, prompt: Tokens) -> None:
        self.long = prompt
        self.generate(prompt)

    def time_long_decoding(self, tokens: Tokens) -> float:
        return self.time_decoding(self.long, tokens)
