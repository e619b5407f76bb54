"""An expression for a real value of each row that says `refused-by`, and a program that pickles them all.

It prints, for each sample, the serializers that refuse it. Each is made in a forked child, as loading a copy
of a file or a lock can spoil the original.
"""

import builtins
import contextlib
import json
import os
import pickle
import pkgutil
import signal
import sys
import warnings

EMPTY_ZIP = b"PK\5\6" + bytes(18)
LINEAR = "torch.nn.Linear(1, 1)"
BUCKETS = "'s3', 'eu-west-1', aws_access_key_id='none', aws_secret_access_key='none'"
GENOME = "pathlib.Path('genome.fa').write_text('>a\\nAC\\n') and 'genome.fa'"
WORDS = "pathlib.Path('rows').write_text('__label__a b') and fasttext.train_supervised('rows', thread=1, verbose=0)"
#: The arguments of a name's call. A name that is in neither table is called with none.
ARGUMENTS = {
    "ast.walk": "ast.parse('1')",
    "av.open": "'clip.avi', 'w'",
    "boto3.Session": "'none', 'none'",
    "boto3.client": BUCKETS,
    "boto3.resource": BUCKETS,
    "builtins.memoryview": "b'a'",
    "builtins.open": "'text'",
    "bz2.BZ2File": "'packed', 'w'",
    "bz2.open": "'packed', 'w'",
    "codecs.open": "'text', encoding='utf-8'",
    "contextvars.ContextVar": "'name'",
    "csv.DictReader": "[]",
    "csv.DictWriter": "io.StringIO(), []",
    "csv.reader": "[]",
    "csv.writer": "io.StringIO()",
    "ctypes.CDLL": "None",
    "ctypes.byref": "ctypes.c_int()",
    "ctypes.cdll.LoadLibrary": "None",
    "ctypes.pointer": "ctypes.c_int()",
    "cv2.KeyPoint": "0, 0, 1",
    "flask.Flask": "'app'",
    "glob.iglob": "'*'",
    "grpc.insecure_channel": "'unix:no-server'",
    "gzip.GzipFile": "'packed', 'w'",
    "gzip.open": "'packed', 'w'",
    "h5py.File": "'data.h5', 'w'",
    "hashlib.new": "'sha1'",
    "heapq.merge": "[]",
    "hmac.new": "b'key', digestmod='sha1'",
    "http.server.HTTPServer": "('127.0.0.1', 0), None, False",
    "http.server.ThreadingHTTPServer": "('127.0.0.1', 0), None, False",
    "io.FileIO": "'text'",
    "io.TextIOWrapper": "io.BytesIO()",
    "jinja2.Template": "'text'",
    "lmdb.Environment": "'lmdb'",
    "lmdb.open": "'lmdb'",
    "logging.FileHandler": "'log'",
    "logging.Logger": "'name'",
    "lzma.LZMAFile": "'packed', 'w'",
    "lzma.open": "'packed', 'w'",
    "mmap.mmap": "-1, 1",
    "multiprocessing.Array": "'i', 1",
    "multiprocessing.Barrier": "1",
    "multiprocessing.Pool": "1",
    "multiprocessing.RawArray": "'i', 1",
    "multiprocessing.RawValue": "'i'",
    "multiprocessing.Value": "'i'",
    "multiprocessing.pool.ThreadPool": "1",
    "netCDF4.Dataset": "'data.nc', 'w'",
    "numpy.frompyfunc": "abs, 1, 1",
    "numpy.nditer": "numpy.ones(1)",
    "onnxruntime.InferenceSession": "resolve('onnxruntime.datasets').get_example('mul_1.onnx')",
    "openai.AsyncOpenAI": "api_key='none'",
    "openai.OpenAI": "api_key='none'",
    "os.fdopen": "os.open('text', os.O_RDONLY)",
    "os.popen": "'true'",
    "os.walk": "'.'",
    "pandas.HDFStore": "'store.h5'",
    "plyvel.DB": "'level', create_if_missing=True",
    "pyBigWig.open": "'signal.bw', 'w'",
    "pyarrow.memory_map": "'text'",
    "pyarrow.parquet.ParquetWriter": "'out.parquet', pyarrow.schema([])",
    "pyfaidx.Fasta": GENOME,
    "pygame.Surface": "(1, 1)",
    "pymongo.MongoClient": "connect=False",
    "pysam.AlignmentFile": "'reads.bam', 'wb', header={'HD': {'VN': '1.0'}}",
    "pysam.FastaFile": GENOME,
    "rasterio.open": "'image.tif', 'w', 'GTiff', 1, 1, 1, dtype='uint8'",
    "re.finditer": "'a', 'a'",
    "re.fullmatch": "'a', 'a'",
    "re.match": "'a', 'a'",
    "re.search": "'a', 'a'",
    "redis.Redis": "unix_socket_path='no-server'",
    "redis.StrictRedis": "unix_socket_path='no-server'",
    "socket.create_connection": "(server := socket.create_server(('127.0.0.1', 0))).getsockname()",
    "socket.create_server": "('127.0.0.1', 0)",
    "soundfile.SoundFile": "'sound.wav', 'w', 8000, 1",
    "sqlalchemy.create_engine": "'sqlite://'",
    "sqlite3.Connection": "':memory:'",
    "sqlite3.Cursor": "sqlite3.connect(':memory:')",
    "sqlite3.connect": "':memory:'",
    "struct.Struct": "'i'",
    "subprocess.Popen": "['true']",
    "tables.open_file": "'tables.h5', 'w'",
    "tarfile.TarFile": "'out.tar', 'w'",
    "tarfile.open": "'out.tar', 'w'",
    "tensorboardX.SummaryWriter": "'runs'",
    "threading.Barrier": "1",
    "threading.Timer": "1, print",
    "torch.jit.script": LINEAR,
    "torch.jit.trace": f"{LINEAR}, torch.ones(1)",
    "torch.jit.trace_module": f"{LINEAR}, dict(forward=torch.ones(1))",
    "torch.nn.Module.parameters": LINEAR,
    "torch.nn.utils.parametrizations.orthogonal": LINEAR,
    "torch.nn.utils.parametrizations.spectral_norm": LINEAR,
    "torch.nn.utils.parametrizations.weight_norm": LINEAR,
    "torch.nn.utils.parametrize.register_parametrization": f"{LINEAR}, 'weight', torch.nn.Tanh()",
    "torch.utils.tensorboard.SummaryWriter": "'runs'",
    "tqdm.trange": "1",
    "types.MappingProxyType": "{}",
    "weakref.ref": "pathlib.Path",
    "werkzeug.serving.make_server": "'127.0.0.1', 0, None",
    "wsgiref.simple_server.make_server": "'127.0.0.1', 0, None",
    "xml.etree.ElementTree.iterparse": "io.StringIO('<a/>')",
    "xmlrpc.server.SimpleXMLRPCServer": "('127.0.0.1', 0), bind_and_activate=False",
}
EXPRESSIONS = {
    "archive in memory": "zipfile.ZipFile(io.BytesIO(EMPTY_ZIP))",
    "backed AnnData": "anndata.AnnData(numpy.ones((1, 1))).write_h5ad('cells.h5ad')"
    " or anndata.read_h5ad('cells.h5ad', backed='r')",
    "compressed data in memory": "gzip.GzipFile(fileobj=io.BytesIO())",
    "zipfile.ZipFile": "pathlib.Path('in.zip').write_bytes(EMPTY_ZIP) and zipfile.ZipFile('in.zip')",
    "asyncio.get_event_loop": "asyncio.set_event_loop(asyncio.new_event_loop()) or asyncio.get_event_loop()",
    "asyncio.get_running_loop": "asyncio.new_event_loop().run_until_complete(running_loop())",
    "reader of chunks": "pandas.read_csv('text', chunksize=2)",
    "decord.VideoReader": "[video := cv2.VideoWriter('in.avi', cv2.VideoWriter_fourcc(*'MJPG'), 1, (16, 16)),"
    " video.write(numpy.zeros((16, 16, 3), 'uint8')), video.release()] and decord.VideoReader('in.avi')",
    "fasttext.load_model": f"({WORDS}).save_model('words.bin') or fasttext.load_model('words.bin')",
    "fasttext.train_supervised": WORDS,
    "openslide.OpenSlide": "rasterio.open('slide.tif', 'w', 'GTiff', 16, 16, 3, dtype='uint8', tiled=True).close()"
    " or openslide.OpenSlide('slide.tif')",
    "tkinter.Tk": "tkinter.Tcl()",
    "zmq.Socket": "zmq.Context().socket(zmq.PUSH)",
    **{
        name: f"(app := PySide6.QtWidgets.QApplication(['', '-platform', 'offscreen'])) and {name}()"
        for name in ("PySide6.QtWidgets.QWidget", "PySide6.QtWidgets.QMainWindow", "PySide6.QtWidgets.QDialog")
    },
    "dict view": "{}.keys()",
    "h5py.Dataset": "h5py.File('part.h5', 'w').create_dataset('x', data=[1])",
    "hashlib.blake2?": "hashlib.blake2b()",
    "hashlib.sha[0-9]*": "hashlib.sha256()",
    "hashlib.shake_*": "hashlib.shake_128()",
    "lmdb.Transaction": "lmdb.open('lmdb').begin()",
    "logging.handlers.*Handler": "logging.handlers.RotatingFileHandler('log')",
    "numpy.load": "numpy.savez('arrays.npz', x=[1]) or numpy.load('arrays.npz')",
    "pathlib.Path.glob": "pathlib.Path().glob('*')",
    "pathlib.Path.open": "pathlib.Path('text').open()",
    "pyarrow.parquet.ParquetFile": "pyarrow.parquet.write_table(pyarrow.table({'x': [1]}), 'in.parquet')"
    " or pyarrow.parquet.ParquetFile('in.parquet')",
    "safetensors.safe_open": "resolve('safetensors.numpy').save_file({'x': numpy.ones(1)}, 'weights')"
    " or safetensors.safe_open('weights', 'np')",
    "socketserver.*Server": "socketserver.TCPServer(('127.0.0.1', 0), None, False)",
    "torch.jit.load": f"torch.jit.script({LINEAR}).save('script.pt') or torch.jit.load('script.pt')",
    "webdataset.DataPipeline.with_length": "webdataset.DataPipeline([1]).with_length(1, silent=True)",
}


async def running_loop():
    return sys.modules["asyncio"].get_running_loop()


class Modules(dict):
    def __missing__(self, name):
        return getattr(builtins, name) if hasattr(builtins, name) else __import__(name)


def expression_for(name):
    mirrored = name.replace("multiprocess.", "multiprocessing.")
    return EXPRESSIONS.get(name) or f"{name}({ARGUMENTS.get(mirrored, '')})"


def import_for(name):
    """Before the fork, so that a large library is imported once."""
    parts = name.split(".")
    for length in range(1, len(parts)):
        try:
            pkgutil.resolve_name(".".join(parts[:length]))
        except AttributeError:
            __import__(".".join(parts[:length]))


def serializers():
    import multiprocessing.connection

    import cloudpickle
    import multiprocess.connection

    return {
        "pickle": (multiprocessing.reduction.ForkingPickler.dumps, pickle.loads),
        "plain pickle": (pickle.dumps, pickle.loads),
        "dill": (multiprocess.reduction.ForkingPickler.dumps, multiprocess.reduction.ForkingPickler.loads),
        "cloudpickle": (cloudpickle.dumps, pickle.loads),
    }


def refusals(name, tried, copies):
    """The copies outlive the call: finalising one of a client can wait for a lock for ever."""
    value = eval(
        expression_for(name), {}, Modules(resolve=pkgutil.resolve_name, running_loop=running_loop, EMPTY_ZIP=EMPTY_ZIP)
    )
    refused = []
    for serializer, (dumps, loads) in tried.items():
        try:
            copies.append(loads(dumps(value)))
        except Exception:
            refused.append(serializer)
    return refused


def main(names):
    warnings.simplefilter("ignore")
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", PYGAME_HIDE_SUPPORT_PROMPT="1")
    with open("text", "w") as text:
        text.write("text")
    tried, copies = serializers(), []
    for name in names:
        try:
            import_for(name)
        except ImportError as error:
            print(json.dumps([name, f"not installed: {error}"]), flush=True)
            continue
        if child := os.fork():  # noqa: MP402
            os.waitpid(child, 0)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)  # a pool's workers
            continue
        os.setpgid(0, 0)
        signal.alarm(60)
        try:
            print(json.dumps([name, refusals(name, tried, copies)]), flush=True)
        except ImportError as error:  # also of what a library needs only for this value
            print(json.dumps([name, f"not installed: {error}"]), flush=True)
        except Exception as error:
            print(json.dumps([name, repr(error)]), flush=True)
        os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1:])
