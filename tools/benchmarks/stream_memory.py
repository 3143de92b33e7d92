"""Measure the peak memory of reading a long text table in parts.

    python tools/benchmarks/stream_memory.py [--rows N] [--whole]

The table is Wine's rows, repeated. The figure is the resident memory of this whole process.
"""

import argparse
import itertools
import resource
import tempfile
import time
from pathlib import Path

from terek.data import load_data, stream_data


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6  # Linux gives KiB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--whole", action="store_true", help="measure load_data instead")
    arguments = parser.parse_args()
    header, *lines = load_data("wine").table.to_csv(index=False).splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.csv"
        with path.open("w") as file:
            file.write(header)
            file.writelines(itertools.islice(itertools.cycle(lines), arguments.rows))
        before, start = peak_megabytes(), time.process_time()
        rows = len(load_data(path)) if arguments.whole else sum(map(len, stream_data(path)))
        print(
            f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB: {time.process_time() - start:.1f} "
            f"s of CPU, peak {peak_megabytes():.0f} MB ({before:.0f} MB before reading)"
        )


if __name__ == "__main__":
    main()
