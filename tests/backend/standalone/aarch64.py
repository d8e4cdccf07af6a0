"""The AArch64 targets, by the extensions that they use."""

PLAIN, DOTPROD, I8MM, BF16 = "aarch64", "aarch64+dotprod", "aarch64+dotprod+i8mm", "aarch64+bf16"
