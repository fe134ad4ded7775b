import os
import subprocess

import pytest
from django.conf import settings


@pytest.mark.skipif(not os.access("/usr/sbin/runuser", os.X_OK), reason="The wrapper is for Debian.")
def test_wrapper_for_nightly_backups_finds_its_tools_on_crons_path():
    wrapper = (settings.ASSETS / "deploy/crowdlink").read_text()
    dry = wrapper.replace(". /etc/crowdlink.env", "").replace("exec runuser", "command -v runuser #")
    assert subprocess.run(["/bin/sh", "-c", dry], env={"PATH": "/usr/bin:/bin"}).returncode == 0
