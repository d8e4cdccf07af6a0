"""`ingot chat` and `ingot generate`, as a user types them."""

import os
import pty
import re
import signal
import subprocess
import sys

import ingot
import pytest

from tests.helpers.checkpoints import random_llama, reciting, tiny_tokenizer
from tests.helpers.command import error_of, output_of

INGOT = [sys.executable, "-m", "ingot"]
SPEEDS = r"\[prompt \d+ at [\d.]+ tokens/s, output {} at [\d.]+ tokens/s\]\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model that never ends its text, and that writes only ASCII letters. It is compiled once."""
    llama = random_llama(max_position_embeddings=100_000)
    head = llama.weights["lm_head.weight"]
    head[:67], head[93:] = 0, 0
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("INGOT_CACHE")
        patch.setenv("INGOT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield llama.write_folder(tmp_path_factory.mktemp("llama")).path


@pytest.fixture(scope="module")
def model(folder):
    return ingot.LanguageModel(folder)


def run(*arguments, typed="", status=0):
    result = subprocess.run(
        [*INGOT, *map(str, arguments)], input=typed, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stderr
    return result.stdout, result.stderr


def replies(model, lines, max_tokens, messages=()):
    messages = list(messages)
    for line in lines:
        messages.append({"role": "user", "content": line})
        messages.append({"role": "assistant", "content": "".join(model.generate(messages, max_tokens))})
        yield messages[-1]["content"] + "\n"


def test_generate_prints_the_continuation_and_then_the_speed(folder, model):
    expected = "".join(model.generate("Héllo", 9, 0.8, top_k=5, seed=3))
    flags = ["--max-tokens", 9, "--temperature", 0.8, "--top-k", 5, "--seed", 3, "--threads", 1]
    text, notes = run("generate", folder, "Héllo", *flags)
    assert text == expected + "\n"
    assert re.fullmatch(SPEEDS.format(9), notes)
    stops = ["--stop", "[,]", "--stop", expected[4:]]
    assert run("generate", *stops, folder, "-", *flags, typed="Héllo")[0] == expected[:4] + "\n"


def test_a_piped_chat_has_a_message_on_each_line(folder, model):
    text, notes = run("chat", folder, "--system", "Be brief", "--max-tokens", 6, typed="Hello\n\nand then?")
    assert text == "".join(
        replies(model, ["Hello", "and then?"], 6, [{"role": "system", "content": "Be brief"}])
    )
    assert re.fullmatch(SPEEDS.format(6) * 2, notes)


def test_a_chat_that_outgrows_the_context_forgets_its_oldest_messages(folder, model):
    typed = f"{'a' * 20}\n{'b' * 20}\n{'c' * 53}\n{'d' * 90}\nHello\n"
    text, notes = run("chat", folder, "--context", 64, "--max-tokens", 6, typed=typed, status=1)
    assert text.startswith("".join(reply for line in "ab" for reply in replies(model, [line * 20], 6)))
    assert "outgrown its 64 tokens, so its oldest 2 messages are forgotten" in notes
    assert "reached the end of the context" in notes
    assert notes.endswith("error: the message makes a prompt of 98 tokens, and the context holds 64\n")


def test_a_full_chat_forgets_enough_for_several_turns(folder):
    notes = run("chat", folder, "--context", 256, "--max-tokens", 2, typed="Hello\n" * 24)[1]
    assert 1 <= notes.count("forgotten") <= 3


def test_a_bad_byte_fails_only_when_its_line_is_reached_and_stderr_may_be_closed(folder, model):
    strict = os.environ | {"PYTHONIOENCODING": "utf-8:strict"}
    arguments = [*INGOT, "chat", folder, "--max-tokens", "3"]
    result = subprocess.run(arguments, input=b"Hello\n\xff\n", capture_output=True, env=strict, check=False)
    assert result.stdout.decode() == next(replies(model, ["Hello"], 3))
    assert result.returncode == 1
    assert b"error: the text is not valid Unicode" in result.stderr
    assert subprocess.check_output(arguments, input=b"Hello", preexec_fn=lambda: os.close(2)) == result.stdout


def restore_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_ctrl_c_ends_a_piped_chat(folder):
    streams = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([*INGOT, "chat", folder], **streams, preexec_fn=restore_ctrl_c) as chat:
        chat.stdin.write(b"Hello\n")
        chat.stdin.close()
        chat.stdout.read(1)
        chat.send_signal(signal.SIGINT)
        assert chat.wait() == -signal.SIGINT


def read_until(descriptor, pattern):
    seen = b""
    while not re.search(pattern, seen):
        seen += os.read(descriptor, 4096)
    return seen


def test_on_a_terminal_ctrl_c_stops_a_reply_and_ctrl_d_ends_the_chat(folder):
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    chat = subprocess.Popen([*INGOT, "chat", folder], **streams, preexec_fn=restore_ctrl_c)
    os.close(terminal)
    try:
        assert re.search(rb"\r\x1b\[K[^\r]+ 100%", read_until(screen, rb"> $"))
        for _ in range(2):
            os.write(screen, b"1\n")
            read_until(screen, rb"[a-z]{5}")
            chat.send_signal(signal.SIGINT)
            assert b"tokens/s" in read_until(screen, rb"\]\r\n.*> $")
        os.write(screen, b"\x04")
        assert chat.wait(60) == 0
    finally:
        chat.kill()
        os.close(screen)


def test_a_model_cannot_send_escape_sequences_to_a_terminal(folder, tmp_path):
    llama = reciting(tiny_tokenizer().encode("x\x1b[H<|im_end|>").ids, max_position_embeddings=100_000)
    arguments = ["generate", llama.write_folder(tmp_path).path, "x"]
    assert run(*arguments)[0] == "\x1b[H\n"
    screen, terminal = pty.openpty()
    subprocess.run([*INGOT, *arguments], stdout=terminal, check=True)
    assert read_until(screen, rb"\n") == b"\\x1b[H\r\n"
    for descriptor in (screen, terminal):
        os.close(descriptor)


def test_errors_are_reported_as_by_the_other_commands(folder, tmp_path):
    assert re.fullmatch(r"error: .*missing\.gguf.*\n", run("generate", "missing.gguf", "x", status=1)[1])
    assert "PROMPT is required" in run("generate", folder, status=2)[1]
    for flag in ["--max-tokens=0", "--temperature=-1", "--seed=-1", "--top-p=2", "--system=x"]:
        assert flag.split("=")[0] in error_of(f"generate {folder} x {flag}", status=2)

    bare = random_llama(max_position_embeddings=100_000).write_folder(tmp_path).path
    (bare / "tokenizer_config.json").unlink()
    assert run("chat", bare, status=1)[1].startswith("error: the model has no chat template")


@pytest.mark.parametrize("line", ["chat model.gguf", "generate model.gguf Hello"])
def test_the_program_without_python_lists_the_commands_and_says_what_to_run(line):
    name = line.split()[0]
    assert re.search(rf"^  {name} .*language model", output_of("--help"), re.MULTILINE)
    assert "--temperature" in output_of(f"{name} --help")
    assert f"run `python -m ingot {name}`" in error_of(line)
