"""The installed command. These checks use unittest, since a bare system has no pytest."""

import subprocess


def output_of(line):
    return subprocess.run(["ingot", *line.split()], check=True, stdout=subprocess.PIPE, text=True).stdout
