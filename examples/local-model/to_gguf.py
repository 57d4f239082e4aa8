"""Downloads a dense Granite 4.0 model and writes it as an 8-bit GGUF file for llama.cpp.

Usage: to_gguf.py MODEL FILE

llama.cpp's own converter is not in its packages and needs PyTorch. This one knows a single architecture.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  # teaches NumPy the weights' type, bfloat16
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

Weights = NDArray[np.float32]


def add_hyperparameters(writer: gguf.GGUFWriter, folder: Path) -> int:
    """Writes the model's dimensions and scales, and returns the size of an attention head."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    if set(config.get("layer_types", [])) != {"attention"} or config.get("num_local_experts") != 0:
        sys.exit("only the dense Granite 4.0 models can be converted; give llama-server any other as a GGUF file")
    head_size: int = config["hidden_size"] // config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(head_size)
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])
    return head_size


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    """Writes the vocabulary, its merges and the chat template."""
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")  # llama.cpp's name for the way that this tokenizer splits words
    writer.add_token_list([tokens[number][0] for number in range(len(tokens))])
    writer.add_token_types([tokens[number][1] for number in range(len(tokens))])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def tensors(folder: Path, head_size: int) -> Iterator[tuple[str, Weights]]:
    """Yields the weights under llama.cpp's names and in its layout."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, n_blocks=128)
    for name, stored in load_file(folder / "model.safetensors").items():
        weights = stored.astype(np.float32)
        parts = {name.replace("shared_mlp.output_linear", "mlp.down_proj"): weights}
        if "input_linear" in name:  # the gate and the up projection, stacked
            halves = zip(("mlp.gate_proj", "mlp.up_proj"), np.split(weights, 2), strict=True)
            parts = {name.replace("shared_mlp.input_linear", half): rows for half, rows in halves}
        elif "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring rows, not a head's two halves
            parts = {name: weights.reshape(-1, 2, head_size // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)}
        for part, rows in parts.items():
            yield f"{names[part.removesuffix('.weight')]}.weight", rows


def main(model: str, target: str) -> None:
    """Converts the model. The file appears only once it is whole."""
    folder = Path(snapshot_download(model, allow_patterns=["*.json", "*.jinja", "*.safetensors"]))
    partial = Path(f"{target}.partial")
    writer = gguf.GGUFWriter(partial, "granite")
    writer.add_name(model)
    head_size = add_hyperparameters(writer, folder)
    add_tokenizer(writer, folder)
    for name, weights in tensors(folder, head_size):
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim > 1 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
