import os
from importlib import import_module

from learning.linking.pretrained import local_first


def test_hub_is_asked_only_for_a_model_that_is_not_here():
    downloads = []

    def load(name, local_files_only=False):
        if not local_files_only:
            downloads.append(name)
        if name not in downloads:
            raise OSError
        return name

    assert [local_first(load, "small/model") for _ in range(3)] == ["small/model"] * 3
    assert downloads == ["small/model"]


def test_libraries_are_told_to_send_no_telemetry():
    import_module("learning.linking.transformer")
    assert os.environ["HF_HUB_DISABLE_TELEMETRY"] == os.environ["ORT_DISABLE_TELEMETRY"] == "1"
