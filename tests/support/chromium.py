"""See to it that the tests have a Chromium: one that is installed, else Playwright's, else the system's."""

import os
import shutil
import subprocess
import sys

from playwright.sync_api import Error

from tests.support.browser import launched_chromium

SYSTEM_PACKAGES = {
    "apt-get": [["update", "-qq"], ["install", "-y", "-qq", "chromium"]],
    "dnf": [["install", "-y", "chromium"]],
    "pacman": [["-S", "--noconfirm", "chromium"]],
}


def starts():
    try:
        with launched_chromium():
            return True
    except Error:
        return False


def install_playwrights():
    command = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0


def install_the_systems():
    manager = next(filter(shutil.which, SYSTEM_PACKAGES), None)
    sudo = ["sudo"] if manager and os.geteuid() != 0 and shutil.which("sudo") else []
    for arguments in SYSTEM_PACKAGES.get(manager, []):
        subprocess.run([*sudo, "env", "DEBIAN_FRONTEND=noninteractive", manager, *arguments], check=False)
    return manager is not None


if __name__ == "__main__" and not starts():
    print("Installing Chromium for the browser tests.", flush=True)
    if not any(install() and starts() for install in (install_playwrights, install_the_systems)):
        sys.exit("No Chromium could be installed. Install Chromium or Google Chrome, and run this again.")
