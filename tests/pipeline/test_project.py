import re
import tomllib
from collections import Counter

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.commands import PROJECT


def test_the_pinned_requirements_satisfy_the_project_file():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    lines = (PROJECT / "requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for wanted in map(Requirement, project["dependencies"] + extras["dev"] + extras["dask"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, "Run `make requirements`."


def test_no_class_name_means_two_things():
    packages = ("pipeline", "components", "serving", "models")
    sources = [path.read_text() for name in packages for path in (PROJECT / name).rglob("*.py")]
    names = Counter(re.findall(r"^class ([A-Z]\w*)", "\n".join(sources), re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []
