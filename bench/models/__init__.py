"""The models that Ingot is checked and timed on, their inputs, and their export."""
