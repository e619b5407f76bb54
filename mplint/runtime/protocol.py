"""What a watched program and whoever started it agree on. They talk through files in the hook's folder."""

PACKAGES = ("multiprocessing", "multiprocess")
#: The module that pickles for loky, in joblib's copy and by itself.
LOKY_REDUCTIONS = ("joblib.externals.loky.backend.reduction", "loky.backend.reduction")
#: A start method of our own: spawn, with fork taken away and `sys.platform` changed for the script.
WINDOWS = "windows"

#: A diagnosis. Its lines: one of the three verdicts below, a key that is the same for the same fault, and the text.
REPORT_SUFFIX = ".report"
#: Python would hang or loop from here on.
FATAL = "fatal"
#: A rank has failed, and its launcher has more to print.
FROM_RANK = "rank"
PLAIN = "plain"

#: A folder with one file for each process, which holds its notes and the stacks that it was asked for.
JOURNALS = "journals"
#: Begins a note, which is a Python literal on one line.
NOTE = "!"
#: On Windows, which has no signal for it, this file grows to ask for the stacks.
STACK_REQUESTS = "requests"
#: Made just before the program is killed.
STOPPED_MARKER = "stopped"

#: A crossing of this many bytes is worth a mention unasked.
HEAVY_BYTES = 1_000_000
LOADER = "DataLoader"
