"""The sections of a config, one module a stage."""
