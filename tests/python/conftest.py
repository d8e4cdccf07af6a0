import os

os.environ["INGOT_CACHE"] = "0"
os.environ["INGOT_TUNING"] = "0"
os.environ["INGOT_VERIFY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
