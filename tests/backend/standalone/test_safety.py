"""A stand-alone library can be stopped, reports a bad index, and tells whether the processor can run it."""

import subprocess

import ingot
import pytest

from tests.helpers import platforms

LOOKUPS = ingot.parse(
    "ingot 1\nfn main(x: f32[4], i: i64, n: i64) { loop(n, x[i], fn(y, iteration) => y + 1) }"
)

FAILURES = """
#include "net.h"

static char workspace[NET_WORKSPACE_BYTES] __attribute__((aligned(64)));

int test_main(void) {
  const float x[] = {1, 2, 3, 4};
  const int64_t good = 1, bad = -5000000000, few = 3, forever = (int64_t)1 << 39;
  volatile int stop = 1;
  float y = 0;
  ingot_job job = {workspace, sizeof workspace, 0, 0, 0, &stop, 0, 0};
  if (net_run_with(x, &good, &forever, &y, &job) != NET_ERROR_STOPPED || job.axis_size != -1) return 1;
  stop = 0;
  if (net_run_with(x, &bad, &few, &y, &job) != NET_ERROR_RUN) return 2;
  if (job.bad_index != bad || job.axis_size != 4) return 3;
  return net_run_with(x, &good, &few, &y, &job) != NET_OK || y != 5 ? 4 : 0;
}
"""

PRINT_MISSING_FEATURE = """
#include "net.h"

void test_write(const void* data, size_t bytes);

int test_main(void) {
  for (const char* letter = net_missing_feature(); letter != 0 && *letter != 0; ++letter)
    test_write(letter, 1);
  return 0;
}
"""


def export(folder, target):
    return ingot.export_library(LOOKUPS, folder, "net", target=target)[-1]


@pytest.mark.parametrize("target", ["cpu", *platforms.FOREIGN_TARGETS])
def test_a_job_stops_a_run_and_reports_a_bad_index(tmp_path, target):
    (source := tmp_path / "user.c").write_text(FAILURES)
    platforms.run(target, [source], [export(tmp_path, target)], tmp_path)


@pytest.mark.parametrize(
    ("target", "missing"),
    [
        ("x86-64-v2", {"core2duo": "sse4.1", "Nehalem": None}),
        # The last has the instructions, and no support from the system for their registers.
        ("x86-64-v3", {"Nehalem": "avx", "IvyBridge": "avx2", "Haswell": None, "Haswell,-xsave": "avx"}),
        ("x86-64-v4", {"Haswell": "avx512f"}),
    ],
)
def test_the_example_refuses_an_old_x86_processor(tmp_path, target, missing):
    library, example = export(tmp_path, target), tmp_path / "example"
    platforms.output_of(
        [*platforms.LANGUAGES["c"], *platforms.STRICT, tmp_path / "main.c", library, "-o", example]
    )
    for processor, feature in missing.items():
        ran = subprocess.run(
            ["qemu-x86_64", "-cpu", processor, example], capture_output=True, text=True, check=False
        )
        assert ran.returncode == (2 if feature else 0), (processor, ran.stderr)
        assert not feature or f"net needs {feature}, which this CPU lacks" in ran.stderr


@pytest.mark.parametrize(
    ("target", "missing"),
    [
        ("aarch64+dotprod+i8mm+bf16", {"cortex-a53": "dotprod", "neoverse-n1": "i8mm", "max": ""}),
        ("aarch64+bf16", {"neoverse-n1": "bf16"}),
        ("riscv64", {"sifive-u54": ""}),
        ("riscv64+v", {"sifive-u54": "v"}),
    ],
)
def test_a_missing_feature_is_named_on_other_architectures(tmp_path, target, missing):
    (source := tmp_path / "user.c").write_text(PRINT_MISSING_FEATURE)
    library = export(tmp_path, target)
    for processor, feature in missing.items():
        platform = platforms.linux(target.split("+")[0], processor)
        assert platforms.run(target, [source], [library], tmp_path, platform=platform).decode() == feature
