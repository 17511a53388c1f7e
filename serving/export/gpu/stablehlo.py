"""TensorFlow functions as StableHLO programs, the form that XLA compiles.

A program records the precision of each matrix product and convolution. A plain `jit_compile`
function leaves that to the server, which rounds their inputs to TF32 and has no flag against it.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
from tensorflow.compiler.mlir.stablehlo import stablehlo
from tensorflow.compiler.tf2xla.python import xla

from models.encoded import Tensor

# Of XlaCallModule's calling convention.
_CALL_VERSION = 9
_STABLEHLO_VERSION = "1.10.0"


class Program:
    """A function compiled to StableHLO, for arguments shaped and typed like `examples`.

    `text` is the program. It takes the flattened arguments and then `captured`, the variables and
    tensors that the function uses. It computes in full float32 unless `tf32` is set.
    """

    def __init__(self, function: Callable[..., Any], *examples: Any, tf32: bool = False) -> None:
        compiled = tf.function(function, jit_compile=True, autograph=False)
        traced = compiled.get_concrete_function(*examples)
        with _tf32(tf32):
            self.text: str = compiled.experimental_get_compiler_ir(*examples)(stage="stablehlo")
        variables = {id(variable.handle): variable for variable in traced.variables}
        self.captured = [variables.get(id(each), each) for each in traced.captured_inputs]
        self._outputs = traced.structured_outputs
        self._call = tf.function(self._call_module, jit_compile=True, autograph=False)

    def __call__(self, *arguments: Any) -> Any:
        inputs = [
            tf.convert_to_tensor(each) for each in tf.nest.flatten([arguments, self.captured])
        ]
        return tf.nest.pack_sequence_as(self._outputs, self._call(inputs))

    def serialized(self) -> bytes:
        """The program in the form that other versions of XLA can read too."""
        # That form has no in-place updates of variables, and none of XLA's own ops.
        text = re.sub(r"mhlo.input_output_alias = \[.*?\], ", "", self.text)
        text = text.replace("mhlo.copy", "stablehlo.convert")
        return stablehlo.serialize_portable_artifact_str(text, _STABLEHLO_VERSION)

    def largest_tensor(self) -> int:
        """The number of elements in the program's largest tensor."""
        shapes = set(re.findall(r"tensor<((?:\d+x)+)", self.text))
        return max(math.prod(map(int, shape.split("x")[:-1])) for shape in shapes)

    def _call_module(self, inputs: list[Tensor]) -> list[Tensor]:
        """Run the serialized program through the `XlaCallModule` op."""
        outputs = tf.nest.flatten(self._outputs)
        results = xla.call_module(
            inputs,
            version=_CALL_VERSION,
            module=self.serialized(),
            Tout=[each.dtype for each in outputs],
            Sout=[each.shape for each in outputs],
            # The pipeline also evaluates the export where there is no GPU.
            platforms=["CUDA"],
            disabled_checks=[xla.call_module_disable_check_platform()],
        )
        return list(results)


@contextmanager
def _tf32(enabled: bool) -> Iterator[None]:
    """Turn TensorFloat-32 on or off until the block ends."""
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(enabled)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(before)
