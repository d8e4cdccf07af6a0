"""Language models. The engine is in C++ and works on tokens; this package adds sources, text and chats."""
