"""Nobody reads the result of a process pool's task, so its errors vanish."""
