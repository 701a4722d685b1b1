"""What cannot be observed about a package: one file for each. The rest of the kernel names no library."""
