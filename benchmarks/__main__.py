"""`python book.py bench`: measure each group in a new process, and print one table."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / ".venv-bench"
NEEDS_PEERS = {
    "learner": True,
    "solver": True,
    "dqn": True,
    "dqn_scores": True,
    "plain_python": False,
    "costs": False,
    "scaling": False,
    "commands": False,
    "reading": False,
}
MEASURE = "import json, benchmarks.{} as b; print(json.dumps(b.measure({})))"


def prepare_peer_environment() -> str:
    """The peers' own environment, with the book's versions of NumPy and Numba."""
    python = str(PEERS / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    requirements = (
        project["project"]["dependencies"] + project["dependency-groups"]["bench"]
    )
    requirements += [
        f"{name}=={version(name)}" for name in ("numpy", "numba", "gymnasium")
    ]
    stamp = PEERS / "installed.txt"
    if not (stamp.exists() and stamp.read_text() == str(requirements)):
        print(f"Installing the peers into {PEERS.name} ...", file=sys.stderr)
        uv = [sys.executable, "-m", "uv", "-q"]
        subprocess.run(
            [*uv, "venv", "--clear", "-p", sys.executable, PEERS], check=True
        )
        subprocess.run([*uv, "pip", "install", "-p", python, *requirements], check=True)
        stamp.write_text(str(requirements))
    return python


def main() -> None:
    parser = argparse.ArgumentParser("python book.py bench", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(NEEDS_PEERS)}")
    parser.add_argument("--tiny", action="store_true", help="only see that it all runs")
    arguments = parser.parse_args()
    for unknown in set(arguments.groups) - set(NEEDS_PEERS):
        parser.error(f"no group {unknown!r}: choose from {', '.join(NEEDS_PEERS)}")

    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {sys.version[:6]}\n")
    print(
        "| what | qlib | against | unit | ratio | target | note |\n" + "|---" * 7 + "|"
    )
    env = os.environ | {"PYTHONPATH": str(ROOT), "TQDM_DISABLE": "1"}
    for group in arguments.groups or NEEDS_PEERS:
        python = prepare_peer_environment() if NEEDS_PEERS[group] else sys.executable
        command = [python, "-c", MEASURE.format(group, arguments.tiny)]
        output = subprocess.check_output(command, env=env, cwd=ROOT)
        for row in json.loads(output.splitlines()[-1]):
            for key in "qlib", "peer", "ratio":
                row[key] = f"{float(f'{row[key]:.3g}'):,.10g}"
            keys = "what", "qlib", "peer", "unit", "ratio", "target", "note"
            print("|", " | ".join(row[key] for key in keys), "|", flush=True)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError:
        sys.exit("The benchmark stopped, for the reason above.")
