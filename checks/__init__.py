"""The rules. Each module is found by its name, `mp<number>_<rule name>.py`."""
