"""Loads a language model and answers a question with one token. suites/language/first_token.py times this.

Arguments: the model, the number of threads, and the tokens of its context and cache. It prints the token and
its peak resident kibibytes on one line. It imports nothing of the benchmark's.
"""

import sys
from pathlib import Path

import ingot


def main() -> None:
    path, threads, context = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    model = ingot.LanguageModel(path, threads=threads, context=context, cache_tokens=context)
    reply = model.generate([{"role": "user", "content": "Why is the sky blue?"}], 1, temperature=0)
    list(reply)
    status = Path("/proc/self/status").read_text()
    print(*reply.tokens, status.partition("VmHWM:")[2].split()[0], flush=True)


if __name__ == "__main__":
    main()
