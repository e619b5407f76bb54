"""What each use of a process boundary sends, runs and starts."""
