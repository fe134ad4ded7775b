"""Runs the encoder's network: through torch on a GPU, and as 8-bit ONNX on a CPU.

The ONNX file is made once. It reads nearly twice as fast, and opens without loading transformers.
"""

import logging
import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer

from annotation.errors import InputError
from learning.linking.device import mixed_precision
from learning.linking.made_once import made_once
from learning.linking.pretrained import local_first

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before it is imported, or onnxruntime reports to Microsoft

MODEL_FILE, TOKENIZER_FILE = "model.onnx", "tokenizer.json"


class Transformer(NamedTuple):
    tokenizer: Tokenizer  # it neither pads nor truncates
    read: Callable[[np.ndarray], np.ndarray]  # (windows, tokens) ids to (windows, tokens, dimensions)


class _Pretrained(torch.nn.Module):
    def __init__(self, name: str) -> None:
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar

        super().__init__()
        disable_progress_bar()
        options = {"use_safetensors": True, "attn_implementation": "eager", "dtype": torch.float32}
        model: Any = local_first(SentenceTransformer, name, device="cpu", model_kwargs=options)
        self.network, self.tokenizer = model[0].auto_model, model.tokenizer.backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.eval()

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.network(input_ids=ids).last_hidden_state


def open_transformer(name: str, device: torch.device, folder: Path) -> Transformer:
    """`folder` keeps the converted model."""
    try:
        if device.type == "cuda":
            return _on_gpu(_Pretrained(name).to(device), device)
        return _on_cpu(made_once(folder, lambda target: _convert(_Pretrained(name), target)))
    except Exception as error:  # the hub, its HTTP client, the loader and the converter each raise their own
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(
            f"The encoder {name!r} could not be loaded: {cause}. Name another model or a folder "
            'that holds one in the encoder setting, or set encoder="" to go on without.'
        ) from error


def _on_gpu(model: _Pretrained, device: torch.device) -> Transformer:
    def read(ids: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), mixed_precision(device):
            return model(torch.from_numpy(ids).to(device)).float().cpu().numpy()

    return Transformer(model.tokenizer, read)


def _on_cpu(folder: Path) -> Transformer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the encoder runs a batch on each core, which wastes less
    slower = ["SkipLayerNormFusion"]  # than the two steps that it joins
    session = onnxruntime.InferenceSession(
        folder / MODEL_FILE, options, ["CPUExecutionProvider"], disabled_optimizers=slower
    )
    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
    return Transformer(tokenizer, lambda ids: session.run(None, {"ids": ids})[0])


def _convert(model: _Pretrained, target: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    target.mkdir()
    model.tokenizer.save(str(target / TOKENIZER_FILE))
    example, free = torch.ones(2, 16, dtype=torch.int64), torch.export.Dim.DYNAMIC
    logging.disable(logging.WARNING)  # both libraries give advice that a requester cannot act on
    try:
        with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory(dir=target) as scratch:
            program: Any = torch.onnx.export(
                model, (example,), input_names=["ids"], dynamic_shapes=[{0: free, 1: free}], verbose=False
            )
            for value in program.model.graph.initializers.values():
                value.shape = None  # the quantiser transposes weights, and trips over their old shapes
            program.save(exact := Path(scratch, MODEL_FILE))
            # Without the reduced range, sums overflow on processors that lack VNNI.
            quantize_dynamic(exact, target / MODEL_FILE, ["MatMul"], per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
