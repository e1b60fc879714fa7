"""Time our packages beside their peers, and collect the results as tables.

A file ``bench_*.py`` declares tables::

    @table("pymars", "fit", "Whole fit against earth", main=True)
    def fit():
        "The method, which the manual prints above the table."
        ours, model = best_time(lambda: MARS(n_jobs=THREADS).fit(X, y))
        theirs = peer("earth.R", "fit", {"X": X, "y": y}, degree=2)
        yield versus("Friedman, 1,000 rows", ours, theirs, target=4, accuracy="...")

A table yields dicts with the same keys, which become its columns. ``main`` marks
a package's main job, which also runs on two threads; ``long`` tables run on request.

A peer's script lies in ``peers/``. It defines a function for each job, which takes
``(data, options)``, does the untimed preparation, and returns a function of no
arguments. That one is timed, and returns a dict (in R a named list) of numbers,
vectors or matrices. If it has an entry ``after``, a function of no arguments, that
is called untimed and gives the outputs instead.
"""

import hashlib
import json
import os
import pickle
import shutil
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from peers.timing import best_time, read_arrays, write_arrays

__all__ = ["THREADS", "best_time", "geometric_mean", "peer", "table", "versus"]

HERE = Path(__file__).parent
THREADS = int(os.environ.get("PLIANT_THREADS", "1"))
TABLES = []
geometric_mean = statistics.geometric_mean


class PeerMissing(Exception):
    """A peer is not installed; the message says how to get it."""


@dataclass
class Table:
    package: str
    key: str
    title: str
    main: bool
    long: bool
    rows: object


@dataclass
class PeerRun:
    seconds: float
    outputs: dict


def table(package, key, title, *, main=False, long=False):
    def register(rows):
        TABLES.append(Table(package, key, title, main, long, rows))
        return rows

    return register


def best_in_turns(*functions, rounds, warm=False):
    """Give each function's least seconds. Taking turns evens out the host's load."""
    times = [[best_time(f, 1, warm)[0] for f in functions] for _ in range(rounds)]
    return np.min(times, axis=0).tolist()


def duration(seconds):
    for unit, scale in (("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)):
        if seconds * scale >= 0.9995 or unit == "ns":
            return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def ratio_cells(ratio, target):
    """The ratio and target columns, for a ratio worked out from several timings."""
    form = ",.0f" if ratio >= 20 else ".2f" if ratio >= 0.1 else ".2g"
    cells = {"ratio": f"{ratio:{form}}x", "target": ""}
    if target is not None:
        cells["target"] = f"{target:g}x" + ("" if ratio >= target else " (missed)")
    return cells


def versus(job, ours, theirs, target=None, **columns):
    """A row that compares our seconds with a peer's run, or with its seconds."""
    seconds = getattr(theirs, "seconds", theirs)
    times = {"job": job, "ours": duration(ours), "peer": duration(seconds)}
    return times | ratio_cells(seconds / ours, target) | columns


def peer(script, job, data=None, *, env=None, repeats=3, warm=True, **options):
    """Run one job of a peer's script in the peer's own environment.

    ``data`` maps names to numeric vectors and matrices, which arrive as float64.
    ``env`` is "spdal" (with river), "rgram" (with statsmodels and binsreg) or
    "ondil" for a Python script. The time is the best of up to ``repeats`` calls;
    see ``best_time``. Several jobs in a row share one process.
    """
    data = data or {}
    request = {"script": str(HERE / "peers" / script), "job": job, "options": options}
    request |= {"repeats": repeats, "warm": warm}
    kept = _kept_run(request, data)
    if kept and kept.exists():
        return PeerRun(*pickle.loads(kept.read_bytes()))
    process = _process("R" if script.endswith(".R") else env)
    with tempfile.TemporaryDirectory() as folder:
        request |= {"folder": folder, "shapes": write_arrays(folder, data)}
        print(json.dumps(request), file=process.stdin, flush=True)
        for line in process.stdout:
            if line.startswith("ANSWER "):
                answer = json.loads(line.removeprefix("ANSWER "))
                break
        else:
            _PROCESSES.clear()
            raise RuntimeError(f"{script}: the job {job!r} failed")
        outputs = read_arrays(folder, answer["shapes"])
    if kept:
        kept.write_bytes(pickle.dumps((answer["seconds"], outputs)))
    return PeerRun(answer["seconds"], outputs)


def _kept_run(request, data):
    """Where to keep a peer's run while tuning, if PLIANT_REUSE names a folder."""
    if not (folder := os.environ.get("PLIANT_REUSE")):
        return None
    digest = hashlib.sha256(repr((request, THREADS)).encode())
    digest.update(Path(request["script"]).read_bytes())
    for values in data.values():
        digest.update(np.asarray(values, dtype=float).tobytes())
    Path(folder).mkdir(exist_ok=True)
    return Path(folder) / digest.hexdigest()


_PROCESSES = {}


def _process(env):
    if env not in _PROCESSES:
        _PROCESSES[env] = subprocess.Popen(
            _command(env), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
    return _PROCESSES[env]


def _command(env):
    if env == "R":
        rscript = shutil.which(os.environ.get("PLIANT_RSCRIPT", "Rscript"))
        check = "for (p in c('earth','gamlss','KernSmooth','jsonlite')) find.package(p)"
        if rscript is None or subprocess.run([rscript, "-e", check]).returncode:
            raise PeerMissing(
                "This table needs R. Get it with `micromamba create -p DIR -c "
                "conda-forge r-earth r-gamlss r-kernsmooth r-jsonlite`, then set "
                "PLIANT_RSCRIPT=DIR/bin/Rscript."
            )
        return [rscript, str(HERE / "peers" / "serve.R")]
    python = shutil.which(
        "python",
        path=Path(
            os.environ.get("PLIANT_PEERS", ""),
            env,
            "Scripts" if os.name == "nt" else "bin",
        ),
    )
    if python is None:
        raise PeerMissing(f"`python noxfile.py -s bench` installs the peer {env}.")
    return [python, str(HERE / "peers" / "serve.py")]
