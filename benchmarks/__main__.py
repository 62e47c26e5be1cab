"""Run the named benchmarks, or all that measure speed and memory, one after another."""

import os
import platform
import subprocess
import sys

ALL = (
    "stats",
    "rivals",
    "export",
    "memory",
    "verify",
    "startup",
    "player",
    "gallery",
    "pictures",
    "recordings",
    "scale",
)

print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
failed = []
for name in sys.argv[1:] or ALL:
    print(f"\n{name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"Could not run: {', '.join(failed)}" if failed else 0)
