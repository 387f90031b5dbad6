"""One `command` per module. Each imports its work late, so that `--help` waits for nothing."""
