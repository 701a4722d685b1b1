"""One execution of a step: prepare, run, compare, report."""
