"""Put the uv program into a folder, with nothing but the standard library.

pip is used where it exists, since it knows the machine's index settings. Debian and Ubuntu ship Python
without pip or venv, so there pip's own wheel is fetched first, and run from the archive.
"""

import hashlib
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import Request, urlopen

PIP_WHEEL = "pip-25.2-py3-none-any.whl"


def fetch_pip(folder: Path) -> Path:
    index = Request("https://pypi.org/simple/pip/", headers={"Accept": "application/vnd.pypi.simple.v1+json"})
    with urlopen(index, timeout=60) as listing:
        wheel = next(file for file in json.load(listing)["files"] if file["filename"] == PIP_WHEEL)
    with urlopen(urljoin(index.full_url, wheel["url"]), timeout=60) as download:
        content = download.read()
    if hashlib.sha256(content).hexdigest() != wheel["hashes"]["sha256"]:
        raise OSError("the download of pip is damaged")
    (folder / PIP_WHEEL).write_bytes(content)
    return folder / PIP_WHEEL / "pip"


def main(target: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        pip = ["-m", "pip"] if importlib.util.find_spec("pip") else [str(fetch_pip(scratch))]
        install = ["install", "-qq", "--only-binary", ":all:", "--target", str(scratch / "uv"), "uv"]
        subprocess.run([sys.executable, *pip, *install], check=True, stdout=sys.stderr)
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy2(scratch / "uv" / "bin" / "uv", target / "uv.part")
        (target / "uv.part").replace(target / "uv")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"Could not install uv ({error}). Install it from https://docs.astral.sh/uv/ and try again.")
