"""The pre-tokenizers of byte-level BPE, by the names in GGUF's `tokenizer.ggml.pre`.

A pre-tokenizer cuts text into words, and no token spans two words. A GGUF file stores only its name.
"""

from typing import NamedTuple


class PreTokenizer(NamedTuple):
    # Each pattern, in Oniguruma's syntax, cuts the words of the one before at both ends of each match.
    patterns: tuple[str, ...]
    # A word that is in the vocabulary is one token, even if no merges lead to it.
    takes_whole_words: bool = False
    # This is the default of `tokenizer.ggml.add_bos_token`.
    adds_bos: bool = False


_CONTRACTION = r"'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_GPT2 = r"'(?:[stmd]|[rv]e|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_PUNCTUATION = r"\p{P}$+<=>^~|"


def _gpt4(digits: str) -> str:
    return rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"


def _by_case(suffix: str, digits: str) -> str:
    """Cuts camelCase too. As in llama.cpp, a letter beyond ASCII counts as both upper and lower case."""
    upper, lower = r"[\p{L}\p{M}&&[^a-z]]", r"[\p{L}\p{M}&&[^A-Z]]"
    words = f"{_LEAD}{upper}*{lower}+{suffix}|{_LEAD}{upper}+{lower}*{suffix}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


_DIGIT = r"\p{N}"
_THREE_DIGITS = r"\p{N}{1,3}"

_FAMILIES = {
    "gpt-2 phi-2 olmo mpt exaone4 gigachat mellum trillion": PreTokenizer((_GPT2,)),
    "smollm starcoder refact command-r codeshell exaone minerva-7b": PreTokenizer((_DIGIT, _GPT2)),
    "llama-bpe llama3 llama-v3 falcon3": PreTokenizer(
        (_gpt4(_THREE_DIGITS),), takes_whole_words=True, adds_bos=True
    ),
    "smaug-bpe dbrx": PreTokenizer((_gpt4(_THREE_DIGITS),)),
    "qwen2 deepseek-r1-qwen stablelm2 megrez": PreTokenizer((_gpt4(_DIGIT),)),
    "tekken pixtral": PreTokenizer((_by_case("", _DIGIT),), takes_whole_words=True, adds_bos=True),
    "gpt-4o llama4": PreTokenizer((_by_case(f"(?:{_CONTRACTION})?", _THREE_DIGITS),)),
    "deepseek-coder": PreTokenizer(
        (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u0800-\u9fa5\uac00-\ud7ff]+", _DIGIT)
    ),
    "falcon": PreTokenizer((f"[{_PUNCTUATION}`]+", _GPT2, "[0-9]{3}")),
    "default": PreTokenizer((f"[{_PUNCTUATION}]+", _GPT2, r"\p{N}+", "[0-9]{3}")),
}

PRE_TOKENIZERS = {name: family for names, family in _FAMILIES.items() for name in names.split()}
