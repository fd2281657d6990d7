"""Tor's files to tables, and the models of its paths applied to them.

`reading` takes a file through `archives`, `documents` and a reader for each format, into a folder
(`parsed`). `tables` then joins what all those folders hold, one consensus at a time.
"""
