"""What calls into libraries do. One that is not listed is unknown, and no fix that depends on it is safe."""

from __future__ import annotations

import ast
import enum
import fnmatch
import functools
import re

from mplint.fixes.evidence.files import argument


class Kind(enum.Enum):
    #: The same arguments give the same result, and nothing else happens.
    PURE = enum.auto()
    #: Another process or moment gets another result.
    VARIES = enum.auto()
    PRINTS = enum.auto()
    WRITES_FILES = enum.auto()
    #: Leaves the same folder behind however often it runs.
    MAKES_FOLDER = enum.auto()
    READS_FILE = enum.auto()
    #: Tests or lists what is on the disk.
    LOOKS = enum.auto()
    #: Changes a setting of its library, to the same however often it runs.
    SETS = enum.auto()
    #: Gives an object through which a library's settings can be changed.
    GIVES_SETTINGS = enum.auto()
    SEEDS = enum.auto()
    DRAWS = enum.auto()
    #: Makes something whose purpose is to be the same object in all processes.
    SHARES = enum.auto()
    EXITS = enum.auto()
    UNKNOWN = enum.auto()


# The first pattern that matches decides.
_FUNCTIONS = {
    Kind.SEEDS: """
        random.seed numpy.random.seed torch.manual_seed torch.random.manual_seed transformers.set_seed
        accelerate.utils.set_seed *lightning*.seed_everything""",
    Kind.VARIES: """
        id hash input time.time* time.monotonic* time.perf_counter* time.process_time* datetime.*.now datetime.*.today
        datetime.*.utcnow uuid.uuid[14] secrets.* os.urandom os.getpid os.getppid random.SystemRandom tempfile.mk*
        tempfile.*Temporary* sys.stdin.* multiprocessing.current_process multiprocessing.parent_process torch.seed
        torch.initial_seed torch.empty* numpy.empty* threading.get_ident timeit.*""",
    Kind.SHARES: """
        *multiprocess*.*Lock *multiprocess*.*Queue *multiprocess*.*Value *multiprocess*.*Array *multiprocess*.Event
        *multiprocess*.*Semaphore *multiprocess*.Condition *multiprocess*.Barrier *multiprocess*.Pipe
        *multiprocess*.*Manager *multiprocess*.SharedMemory mmap.mmap os.pipe""",
    Kind.PRINTS: """
        print pprint.pp* sys.std*.write* sys.std*.flush logging.debug logging.info logging.warn* logging.error
        logging.critical logging.exception logging.log warnings.warn traceback.print_* tqdm.* rich.print click.echo
        matplotlib.pyplot.[!sr]* matplotlib.pyplot.s[hcu]* wandb.* json.dump pickle.dump yaml.*dump""",
    Kind.WRITES_FILES: """
        os.remove os.unlink os.rename os.replace os.rmdir os.mkdir os.symlink os.system shutil.rmtree shutil.copy*
        shutil.move subprocess.* torch.save numpy.save* joblib.dump matplotlib.pyplot.savefig cv2.imwrite
        torchvision.utils.save_image logging.FileHandler logging.handlers.* *.SummaryWriter
        urllib.request.urlretrieve""",
    Kind.LOOKS: """
        os.path.exists os.path.is[dfl]* os.path.get* os.listdir os.scandir os.walk os.stat os.access glob.*glob""",
    Kind.READS_FILE: """
        json.load pickle.load yaml.*load* tomllib.load csv.reader csv.DictReader numpy.load numpy.loadtxt
        numpy.genfromtxt pandas.read_csv pandas.read_json pandas.read_parquet torch.load cv2.imread PIL.Image.open""",
    Kind.GIVES_SETTINGS: "logging.getLogger decimal.getcontext",
    Kind.SETS: """
        os.chdir os.umask os.putenv os.environ.setdefault os.environ.update os.environ.pop sys.path.insert
        sys.argv.append sys.argv.extend sys.argv.insert sys.argv.pop sys.argv.remove
        sys.path.append sys.path.extend sys.setrecursionlimit site.addsitedir locale.setlocale csv.field_size_limit
        csv.register_dialect decimal.setcontext logging.basicConfig logging.disable warnings.*filter* time.tzset
        socket.setdefaulttimeout copyreg.pickle codecs.register* mimetypes.add_type yaml.add_* numpy.set* pandas.set_*
        torch.set_* torch.use_* torch.autograd.set_* torch.multiprocessing.set_sharing_strategy cv2.set* cv2.ocl.set*
        matplotlib.use matplotlib.rc* matplotlib.pyplot.rc* matplotlib.pyplot.switch_backend matplotlib.*style.use
        *.logging.set_verbosity* dotenv.load_dotenv""",
    Kind.EXITS: "exit quit sys.exit os._exit",
    Kind.PURE: """
        abs all any ascii bin bool bytearray bytes callable chr classmethod complex dict divmod enumerate filter float
        format frozenset getattr hasattr hex int isinstance issubclass iter len list map max min next object oct ord
        pow property range repr reversed round set setattr slice sorted staticmethod str sum super tuple type vars zip
        *Error *Exception *Warning dict.* str.* int.* bytes.* object.*
        abc.* argparse.* array.* ast.literal_eval base64.* bisect.* cmath.* collections.* configparser.* contextlib.*
        copy.* dataclasses.* datetime.* decimal.* enum.* fractions.* functools.* hashlib.* heapq.* io.*IO itertools.*
        json.dumps json.loads math.* operator.* optparse.* pathlib.* platform.* queue.* re.* statistics.* string.*
        struct.* textwrap.* threading.*Lock threading.local time.sleep time.strptime types.* typing*.* unicodedata.*
        urllib.parse.* zlib.* os.path.* os.getenv os.environ.get os.environ.copy os.getcwd os.fspath os.cpu_count
        os.sched_getaffinity sys.platform.* sys.argv.* sys.get* *multiprocess*.cpu_count *multiprocess*.freeze_support
        csv.writer csv.DictWriter logging.Formatter logging.StreamHandler logging.NullHandler
        numpy.[!r]* numpy.r[!a]* numpy.ravel numpy.radians pandas.DataFrame pandas.Series easydict.* attr*.*
        torch.device torch.cuda.is_available torch.cuda.device_count torch.backends.mps.is_available torch.tensor
        torch.as_tensor torch.from_numpy torch.zeros* torch.ones* torch.full* torch.arange torch.linspace torch.eye
        torch.cat torch.stack torch.Size torch.no_grad torch.inference_mode torch.utils.data.TensorDataset
        torch.utils.data.Subset torch.utils.data.ConcatDataset torchvision.transforms.* albumentations.*""",
    Kind.DRAWS: "random.* numpy.random.* torch.rand* torch.normal torch.bernoulli torch.multinomial *.random_split",
}
#: These depend on the clock or the system's entropy unless they are given this many arguments.
_VARY_WITHOUT = {
    **dict.fromkeys(("time.localtime", "time.gmtime", "time.ctime", "time.asctime", "random.Random"), 1),
    **dict.fromkeys(("numpy.random.default_rng", "numpy.random.RandomState"), 1),
    "time.strftime": 2,
}
_OPENERS = ("open", "io.open", "codecs.open", "gzip.open", "bz2.open", "lzma.open", "zipfile.ZipFile", "h5py.File")

# By name alone, for the objects that the functions above make.
_METHODS = {
    Kind.PRINTS: """
        write writelines writerow* flush debug info warn warning error critical exception print_help print_usage show
        plot add_scalar* add_image* add_text add_histogram set_description set_postfix""",
    Kind.WRITES_FILES: """
        write_text write_bytes unlink rmdir rename touch symlink_to save* to_csv to_json to_parquet to_pickle to_excel
        tofile dump extractall mkdir""",
    Kind.LOOKS: "exists is_file is_dir glob rglob iterdir stat",
    Kind.READS_FILE: "read_text read_bytes read readline readlines",
    Kind.SHARES: "share_memory share_memory_ Lock RLock Queue SimpleQueue Value Array Event Semaphore Manager Pipe",
    Kind.VARIES: "now today utcnow sample",
    Kind.EXITS: "parse_args parse_known_args",
}
#: Methods of the builtin types, paths, patterns, arrays and tensors that leave their object as it is.
_READ_ONLY = """
    get keys values items copy count index join split rsplit splitlines strip lstrip rstrip lower upper title capitalize
    replace format encode decode startswith endswith find rfind is[a-z]* zfill ljust rjust center partition rpartition
    removeprefix removesuffix union intersection difference most_common resolve absolute expanduser joinpath as_posix
    with_name with_suffix relative_to match search fullmatch findall finditer sub group groups hexdigest strftime
    mean sum std var min max argmax argmin argsort dot round astype tolist item numpy size dim reshape view flatten
    squeeze unsqueeze transpose permute clone detach any all cumsum unique head describe _asdict _replace
    parse_args parse_known_args print_help open close exists is_file is_dir glob rglob iterdir stat read_text read_bytes
    write_text write_bytes mkdir unlink touch to_csv to_json
    debug info warn warning error critical exception log"""
#: They run a module that no import statement names.
LOADS_CODE = "__import__ exec importlib.import_module importlib.reload importlib.util.module_from_spec runpy.*"
#: Functions that change their first argument.
_CHANGING = "setattr delattr next *.shuffle heapq.heap* bisect.insort* numpy.copyto numpy.put* numpy.fill_* torch.*_"
#: Settings that a spawned process takes over from its parent, by the calls and attributes that touch them.
INHERITED = {
    "the environment": "os.environ* os.getenv os.putenv os.path.expand* dotenv.load_dotenv",
    "the working folder": "os.chdir os.getcwd os.path.abspath os.path.realpath pathlib.Path.cwd",
    "`sys.path`": "sys.path sys.path.* site.addsitedir",
    "`sys.argv`": "sys.argv sys.argv.*",
}
#: Settings that have no bearing on what a worker computes.
_FOR_THE_PARENT = """
    torch.backends.* torch.cuda.* torch.distributed.* torch.set_num_* *multiprocess*.set_start_method warnings.*
    *multiprocess*.freeze_support torch.set_rng_state"""

#: All the calls that change their settings are listed above.
_WELL_KNOWN = "torch.* torchvision.* numpy.* matplotlib.* cv2.* PIL.* *multiprocess*.* concurrent.*"
#: Their settings can bear on a worker whose code never names them.
PERVASIVE = ("decimal", "locale", "copyreg", "sys", "numpy", "torch", "PIL", "cv2")


@functools.cache
def _pattern(words: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, words.split())))


def matches(name: str, words: str) -> bool:
    return bool(_pattern(words).match(name))


def kind_of(name: str, call: ast.Call) -> Kind:
    """Of a call of the library function with that qualified name."""
    given = [value for value in (*call.args, *(item.value for item in call.keywords)) if not _is(value, None)]
    if name in _OPENERS:
        return _opening(argument(call, "mode", 1))
    if name in _VARY_WITHOUT:
        return Kind.PURE if len(given) >= _VARY_WITHOUT[name] else Kind.VARIES
    if name == "os.makedirs":
        return Kind.MAKES_FOLDER if _is(argument(call, "exist_ok", 2), True) else Kind.WRITES_FILES
    if name == "logging.basicConfig" and argument(call, "filemode"):
        return Kind.WRITES_FILES
    kind = next((kind for kind, words in _FUNCTIONS.items() if matches(name, words)), Kind.UNKNOWN)
    return Kind.VARIES if kind is Kind.SEEDS and not given else kind


def kind_of_method(name: str, call: ast.Call) -> Kind:
    """PURE for any other: all that it can do is change its object, which is followed separately."""
    if name == "open":
        return _opening(argument(call, "mode", 0))
    if name == "mkdir" and _is(argument(call, "exist_ok"), True):
        return Kind.MAKES_FOLDER
    return next((kind for kind, words in _METHODS.items() if matches(name, words)), Kind.PURE)


def is_read_only(method: str) -> bool:
    return matches(method, _READ_ONLY)


def changes_argument(name: str) -> bool:
    return matches(name, _CHANGING)


def inherited_setting(name: str) -> str:
    return next((title for title, words in INHERITED.items() if matches(name, words)), "")


def is_for_the_parent(name: str) -> bool:
    return matches(name, _FOR_THE_PARENT)


def may_have_unlisted_settings(name: str) -> bool:
    return "." in name and not matches(name, _WELL_KNOWN)


def generators(name: str) -> list[str]:
    """The global random generators that a seed or a draw concerns."""
    known = ["random", "numpy", "torch"]
    package = name.partition(".")[0]
    return [f"the random state of `{each}`" for each in ([package] if package in known else known)]


def _opening(mode: ast.expr | None) -> Kind:
    is_reading = mode is None or (isinstance(mode, ast.Constant) and set(str(mode.value)) <= set("rbt"))
    return Kind.READS_FILE if is_reading else Kind.WRITES_FILES


def _is(node: ast.expr | None, value: object) -> bool:
    return isinstance(node, ast.Constant) and node.value is value
