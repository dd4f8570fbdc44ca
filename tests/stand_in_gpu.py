"""A device that computes on the CPU, but refuses what a GPU does: mixing with the CPU's tensors, and NumPy."""

import torch
from torch.overrides import TorchFunctionMode

GPU, CPU = torch.device("mps"), torch.device("cpu")
FOLLOWS_THE_FIRST = {"copy_", "__setitem__", "expand_as", "view_as", "reshape_as", "new_tensor"}
UNCHECKED = {"device", "_parse_to", "_has_compatible_shallow_copy_type", "__set__"}


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def target(name, args, kwargs):
    """The device that a call asks for, if it does."""
    places = [kwargs.get("device"), *(args[1:2] if name == "to" else ())]
    for place in places:
        if isinstance(place, torch.Tensor):
            return GPU if on_gpu(place) else CPU
        if isinstance(place, str | torch.device):
            return torch.device(place)
    return CPU if name == "cpu" else None


def real(value):
    return CPU if isinstance(value, torch.device) and value == GPU else value


class StandInGpu(TorchFunctionMode):
    """Each thread must enter one. The memory of what lies on `GPU` is marked."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        if name in UNCHECKED:
            return func(*args, **kwargs)
        inputs, asked = tensors_in([args, *kwargs.values()]), target(name, args, kwargs)
        there = any(map(on_gpu, inputs[:1] if name in FOLLOWS_THE_FIRST else inputs))
        if there and name == "__get__" and func.__self__.__name__ in ("device", "is_cpu"):
            return GPU if func.__self__.__name__ == "device" else False
        if there and name in ("numpy", "__array__"):
            raise RuntimeError("NumPy cannot read a tensor on the GPU")
        # A tensor may be indexed, or filled, from the CPU. One with no axes counts as a number.
        bound = inputs[:1] if asked or name in {"__getitem__", *FOLLOWS_THE_FIRST} else inputs
        if there and not asked and any(x.ndim and not on_gpu(x) for x in bound):
            raise RuntimeError(f"{name} got tensors on two devices")
        result = func(*map(real, args), **{key: real(value) for key, value in kwargs.items()})
        there = asked == GPU if asked else there
        if name in ("to", "cpu") and on_gpu(args[0]) != there:
            result = result.clone()
        for tensor in tensors_in(result) if there else ():
            tensor.untyped_storage().on_gpu = True
        return result
