"""Known findings: what a baseline holds, its file, and the gate that holds a run to it."""
