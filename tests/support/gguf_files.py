"""GGUF files as the gguf package writes and reads them."""

import gguf
import numpy as np


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_tensors(path, tensors, raw_dtype=None):
    writer = gguf.GGUFWriter(path, "test")
    for name, data in tensors.items():
        writer.add_tensor(name, data, raw_dtype=raw_dtype)
    finish(writer)
    return path


def tensors_of(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def values_of(tensor):
    return gguf.dequantize(tensor.data, tensor.tensor_type)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))
