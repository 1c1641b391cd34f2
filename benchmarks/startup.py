"""Times `momentbounds evaluate` and `--help` against `import sympy`, each in a new process."""

import statistics
import subprocess
import sys
import time

COMMANDS = {
    "import sympy": ["-c", "import sympy"],
    "evaluate": ["-m", "momentbounds", "evaluate", "--m", "5", "--k", "6.3e9"],
    "--help": ["-m", "momentbounds", "--help"],
}


def seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    rounds = [[seconds(arguments) for arguments in COMMANDS.values()] for _ in range(15)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(COMMANDS, medians, strict=True):
        print(f"{name:14}{median * 1000:6.0f} ms  {median / medians[0]:.2f} times import sympy")
