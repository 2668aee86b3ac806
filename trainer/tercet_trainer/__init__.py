"""Trains, judges and exports intrusion-detection models. Nothing here runs on a device."""

import os

# TensorFlow reads these once, as it loads. oneDNN orders its sums by processor, so a seed would not repeat with it.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ["KERAS_BACKEND"] = "tensorflow"
