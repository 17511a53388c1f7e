"""Where a GPU machine would run an export's ops, worked out from TensorFlow's kernel registry.

The Linux wheel registers its GPU kernels on any machine. That shows which ops have one for their
types, and which of their tensors are in host memory. It does not run the placer or a kernel.
"""

from functools import cache

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework import kernels, op_def_registry

CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
LOOPS = {"While", "StatelessWhile"}


class Graph:
    def __init__(self, folder):
        (meta,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
        self.nodes = {node.name: node for node in meta.graph_def.node}
        self.functions = {each.signature.name: each for each in meta.graph_def.library.function}
        self.signatures = meta.signature_def

    def ops_of(self, signature):
        """Each op that the signature runs outside XLA, and whether it is pinned to the host."""
        call = self.signatures[signature].outputs["scores"].name.partition(":")[0]
        return list(self._walk(self.nodes[call], False))

    def called_by(self, node):
        return [self.functions[a.func.name] for a in node.attr.values() if a.HasField("func")]

    def _walk(self, node, pinned):
        pinned = pinned or "CPU" in node.device
        yield node, pinned
        if not is_compiled(node):
            for function in self.called_by(node):
                for inner in function.node_def:
                    yield from self._walk(inner, pinned)


def is_compiled(node):
    return node.op in CALLS and "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b


def gpu_kernel(node):
    """The kernel that would run `node` on a GPU, or None."""
    for kernel in _gpu_kernels("XlaLaunch" if is_compiled(node) else node.op):
        if all(_allows(constraint, node) for constraint in kernel.constraint):
            return kernel
    return None


def copies(function):
    """The inputs, in a function on a GPU, that are copied between host and device memory."""
    arguments = function.signature.input_arg
    on_host = {argument.name: argument.type in (tf.int32, tf.resource) for argument in arguments}
    nodes = {node.name: node for node in function.node_def}
    found = []
    for node in function.node_def:
        for source, argument in zip(node.input, _input_names(node), strict=False):
            name, _, output = source.partition(":")
            from_host = _on_host(nodes[name], output.split(":")[0]) if output else on_host[name]
            if from_host != _on_host(node, argument):
                found.append(f"{source} -> {node.name}")
    return found


def _on_host(node, argument):
    kernel = gpu_kernel(node)
    return kernel is None or "CPU" in node.device or argument in kernel.host_memory_arg


def _input_names(node):
    for argument in op_def_registry.get(node.op).input_arg:
        count = node.attr[argument.number_attr].i if argument.number_attr else 1
        if argument.type_list_attr:
            count = len(node.attr[argument.type_list_attr].list.type)
        yield from [argument.name] * count


def _allows(constraint, node):
    """An export leaves out the attributes that have their default value."""
    defaults = {attr.name: attr.default_value for attr in op_def_registry.get(node.op).attr}
    return node.attr.get(constraint.name, defaults[constraint.name]).type in (
        constraint.allowed_values.list.type
    )


@cache
def _gpu_kernels(op):
    registered = kernels.get_registered_kernels_for_op(op).kernel
    return [
        each for device in ("GPU", "DEFAULT") for each in registered if each.device_type == device
    ]
