"""Times `--help`, the demo and its repeat, as whole commands. The demo prints each step's time."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.server_process import PROJECT


def main() -> None:
    environment = os.environ | {"PYTHONPATH": str(PROJECT)}
    with tempfile.TemporaryDirectory() as folder:
        for label, flags in (("--help", ["--help"]), ("The demo", []), ("The demo again", [])):
            began = time.perf_counter()
            command = [sys.executable, "-m", "pipeline.run", *flags]
            output = subprocess.DEVNULL if flags else None
            subprocess.run(command, cwd=folder, env=environment, stdout=output, check=True)
            print(f"{label}: {time.perf_counter() - began:.1f} s", flush=True)


if __name__ == "__main__":
    main()
