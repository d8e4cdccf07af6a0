# The layers, lowest first.
