"""Ingot's tests, in a folder for each subject. `./dev test SUBJECT` runs those of one."""
