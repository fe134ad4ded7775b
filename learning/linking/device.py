"""Where torch runs, and at what precision."""

import torch

from annotation.errors import InputError


def choose_device(setting: str) -> torch.device:
    """`setting` is auto, cpu or cuda."""
    if setting == "cuda" and not torch.cuda.is_available():
        raise InputError("The device setting is cuda, but torch finds no GPU here. Set device=auto or cpu.")
    return torch.device("cuda" if setting != "cpu" and torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it: emulated, it is several times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=native)
