"""The environment of every Python test, and the collection of FileCheck cases."""

import os

from tests.helpers import filecheck
from tests.helpers.paths import BUILD

os.environ["INGOT_CACHE"] = "0"
os.environ["INGOT_PLUGIN_PATH"] = str(BUILD / "plugins")
os.environ["INGOT_TUNING"] = "0"
os.environ["INGOT_VERIFY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_collect_file(file_path, parent):
    if filecheck.is_case(file_path):
        return filecheck.CaseFile.from_parent(parent, path=file_path)
    return None
