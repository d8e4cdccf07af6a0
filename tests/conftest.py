import os
from importlib.util import find_spec
from pathlib import Path

os.environ["INGOT_CACHE"] = "0"
os.environ["INGOT_PLUGIN_PATH"] = str(Path(find_spec("ingot").origin).parents[2] / "plugins")
os.environ["INGOT_TUNING"] = "0"
os.environ["INGOT_VERIFY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
