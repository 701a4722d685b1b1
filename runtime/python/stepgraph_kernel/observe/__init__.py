"""What a running step is seen to do."""
