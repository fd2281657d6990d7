"""From a config to jobs. Only this package and the rules know how a results folder is laid out."""
