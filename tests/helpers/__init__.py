"""What the Python tests of several subjects share. A helper of one subject lies beside its tests."""
