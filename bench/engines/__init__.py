"""Ingot and other engines behind one interface, in this process or in a worker."""
