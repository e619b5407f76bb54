import pytest

from mplint.workspace.tree import open_project

ALL = {"linux", "macos", "windows"}
WINDOWS = "Operating System :: Microsoft :: Windows"


@pytest.mark.parametrize(
    ("name", "text", "declared"),
    [
        ("pyproject.toml", f'[project]\nclassifiers = ["{WINDOWS} :: Windows 11"]', {"windows"}),
        (
            "setup.cfg",
            f"[metadata]\nclassifiers =\n  {WINDOWS}\n  Operating System :: POSIX :: Linux",
            {"windows", "linux"},
        ),
        ("setup.py", f"setup(classifiers=[\n# '{WINDOWS}',\n'Operating System :: MacOS'])", {"macos"}),
        ("a-1.dist-info/METADATA", "Name: a\nClassifier: Operating System :: OS Independent\n", ALL),
        ("PKG-INFO", f"Name: a\n\nWrite this:\n  {WINDOWS}\n", set()),
    ],
)
def test_declared_systems(write, name, text, declared):
    assert open_project(write({name: text})).targets.declared == declared


@pytest.mark.parametrize(
    ("files", "pythons"),
    [
        ({}, "any Python"),
        ({"pyproject.toml": '[project]\nrequires-python = ">=3.9.2, <3.14"'}, "Python 3.9 to 3.13"),
        ({"pyproject.toml": '[project]\nrequires-python = "~=3.14"'}, "Python 3.14+"),
        ({"pyproject.toml": '[project]\nrequires-python = "<=3.12"'}, "Python up to 3.12"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.10"'}, "Python 3.10+"),
        ({"pyproject.toml": '[tool.mypy]\npython_version = "3.9"'}, "any Python"),
        ({"setup.cfg": "[mypy]\npython_version = 3.9\n[options]\npython_requires = >=3.8"}, "Python 3.8+"),
        ({"setup.py": "setup(name='a', python_requires='>3.7,!=3.7.*')"}, "Python 3.8+"),
        ({"Pipfile": '[requires]\npython_version = "3.9"'}, "Python 3.9"),
        ({".python-version": "3.11.7\n", "setup.py": "setup(python_requires='>=3.8')"}, "Python 3.8+"),
        ({".python-version": "3.11.7\n"}, "Python 3.11"),
        ({".python-version": "3.8\n", "setup.py": "setup(python_requires='>=3.10')"}, "Python 3.10+"),
        ({"environment.yml": "dependencies:\n  - python-dateutil=2.8\n  - python=3.8.5=h7_1"}, "Python 3.8"),
    ],
)
def test_pythons(write, files, pythons):
    assert open_project(write(files)).targets.describe() == f"Linux, macOS and Windows with {pythons}"


def test_allows_and_requires_python(write):
    targets = open_project(write({"setup.py": "setup(python_requires='>=3.9,<3.14')"})).targets
    assert [targets.allows_python(3, minor) for minor in (8, 9, 13, 14)] == [False, True, True, False]
    assert [targets.requires_python(3, minor) for minor in (9, 10)] == [True, False]


@pytest.mark.parametrize(
    ("name", "text", "is_below"),
    [
        ("requirements.txt", "numpy\ntorch==1.8.1+cu111\n", True),
        ("requirements.txt", "numpy\r\nTorch [x] >=1.4, <1.9  # old\r\n".encode("utf-16"), True),
        ("Requirements.TXT", "torch==1.8", True),
        ("requirements/base.txt", "torch~=1.8.0", True),
        ("requirements.txt", "torch~=1.8", False),
        ("requirements.txt", "torch<=1.9", False),
        ("requirements.txt", "torch>=1.4", False),
        ("requirements.txt", "torch==1.10.0", False),
        ("requirements.txt", "# torch==1.4\ntorchvision==0.5\ntorch-geometric==1.4\ntorch", False),
        ("requirements.txt", "torch==1.4; python_version<'3.7'\ntorch==2.0; python_version>='3.7'", False),
        ("docs/requirements.txt", "torch==1.4", False),
        ("pyproject.toml", '[project]\ndependencies = ["torch==1.8.*"]', True),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = { version = "~1.8", source = "x" }', True),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = "^1.8"', False),
        ("setup.cfg", "[options]\ninstall_requires =\n    torch<1.7", True),
        ("uv.lock", '[[package]]\nname = "torch"\nversion = "1.7.1"', True),
        ("Pipfile.lock", '{"default": {"torch": {"hashes": [],\n"version": "==1.7.1"}}}', True),
        ("environment.yml", "dependencies:\n  - pytorch::pytorch=1.7.1=py3.8_cuda11", True),
        ("a-1.dist-info/METADATA", "Name: a\nRequires-Dist: torch (<1.9)", True),
    ],
)
def test_pins_below(write, name, text, is_below):
    assert open_project(write({name: text})).targets.pins_below("torch", "1.9") == is_below


@pytest.mark.parametrize(
    ("pin", "installed", "is_below"), [("", "1.8.1+cpu", True), ("<1.9", "1.9.0a0", False), ("<1.9", "odd", True)]
)
def test_the_installed_release_outranks_a_pin(write, pin, installed, is_below):
    project = open_project(write({"requirements.txt": f"torch{pin}"})).with_installed({}, {"torch": installed})
    assert project.targets.pins_below("torch", "1.9") == is_below


PROGRAM = {
    "train.py": "from lib import data\nconfig = load('default.yaml')\n",
    "lib/__init__.py": "",
    "lib/data.py": "from . import deep\n",
    "lib/deep.py": "",
    "other.py": "",
    "configs/default.yaml": "num_workers: 2\n",
    "configs/big.yaml": "num_workers: 8\n",
}
CODE = {"train.py", "__init__.py", "data.py", "deep.py"}
USED = {*CODE, "default.yaml"}


@pytest.mark.parametrize(
    ("files", "hinted"),
    [
        pytest.param({"run.bat": "@echo off\npython Train.py %*"}, USED, id="launcher"),
        pytest.param({"run.ps1": "& python -m train".encode("utf-16")}, USED, id="module, in UTF-16"),
        pytest.param(
            {"bin/go.cmd": 'py "%~dp0..\\train.py" ^\n -c configs\\big.yaml'}, {*CODE, "big.yaml"}, id="config"
        ),
        pytest.param({"run.bat": "python train.py\n" + "A" * 500_000 + "\n^" * 50_000}, USED, id="with a payload"),
        pytest.param({"run.bat": "tool train -c configs/big.yaml"}, {"big.yaml"}, id="a library's command"),
        pytest.param({"run.bat": "python train.py", "run.sh": ""}, set(), id="twin by name"),
        pytest.param({"run.bat": "python train.py", "s/go.sh": "python train.py"}, set(), id="twin by script"),
        pytest.param({"run.bat": "REM python train.py\n:: train.py\necho see train.py"}, set(), id="remarks"),
        pytest.param({"run.bat": "python train.py --num_workers 0"}, set(), id="workers off"),
        pytest.param({"docs/make.bat": "python -m sphinx", "gradlew.bat": "java -jar x"}, set(), id="other tools"),
        pytest.param({"run.bat": "python train.py", "lib/deep.py": "freeze_support()"}, set(), id="written for spawn"),
        pytest.param({"run.bat": "python train.py", "setup.cfg": "[mplint]\nplatforms=linux"}, set(), id="ruled out"),
        pytest.param({"other.py": "root = r'D:\\data\\cats'"}, {"other.py"}, id="drive path"),
        pytest.param({"other.py": "import lib.deep\nf('E:/data')"}, {"other.py", "deep.py"}, id="and its imports"),
        pytest.param({"configs/default.yaml": "root: D:\\data\nnum_workers: 2"}, USED, id="drive path in its config"),
        pytest.param(
            {"other.py": "import config", "config.py": "A = 'D:/x'"}, {"other.py", "config.py"}, id="config.py"
        ),
        pytest.param({"other.py": "f('D:/data', persistent_workers=True)"}, set(), id="drive path, for spawn"),
    ],
)
def test_windows_hints(write, files, hinted):
    project = open_project(write({**PROGRAM, **files}))
    evidence = {path.name: project.targets.windows_evidence(path) for path in project.code_files + project.other_files}
    assert {name for name, found in evidence.items() if found} == hinted


@pytest.mark.parametrize(
    "code",
    [
        "url = 'https://a/b'; store = 's3://c'; odd = 'a://b'",
        "# root = 'D:/data'",
        '"""Run with "D:/data"."""',
        "parser.add_argument('--root', help='D:/data or the like')",
        "print('X:\\n', x); text = 'Q:\\nWhat is it'",
        "re.compile(r'a:\\d+'); pattern = r'x:\\s*'",
        "root = 'C:/path/to/data'",
        "tool = 'C:\\\\Program Files\\\\x'",
        "if os.name == 'posix':\n    root = data\nelse:\n    if a:\n        root = 'D:/data'",
        "root = 'D:/data' if WINDOWS else data",
        "sources = ['/etc/a.cfg', r'c:\\a\\a.cfg']",
        "roots = ['D:/data', '/mnt/data']",
    ],
)
def test_what_is_no_drive_path(write, code):
    root = write({"train.py": code})
    assert open_project(root).targets.windows_evidence(root / "train.py") is None


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ("[mplint]\nplatforms = linux, windows", "`platforms` names Windows"),
        (f"[metadata]\nclassifiers = {WINDOWS}", "`setup.cfg` declares Windows as the only system"),
        ("[metadata]\nclassifiers = Operating System :: OS Independent", None),
    ],
)
def test_firm_evidence(write, settings, text):
    root = write({"setup.cfg": settings, "a.py": ""})
    evidence = open_project(root).targets.windows_evidence(root / "a.py")
    assert (evidence and evidence.text) == text
