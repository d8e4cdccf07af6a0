import os

os.environ["INGOT_CACHE"] = "0"
os.environ["INGOT_TUNING"] = "0"
os.environ["INGOT_VERIFY"] = "1"
