"""The kernel as a process: its start, its channel to the host, and its supervisor."""
