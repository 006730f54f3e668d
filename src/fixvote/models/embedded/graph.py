"""Writing a model as two ONNX graphs: the body computes the states, and the head turns them into logits."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from fixvote.models.embedded.architecture import Architecture, Floats
from fixvote.models.embedded.quantising import INPUT_LEVELS, ROWS_AT_ONCE, Calibration, quantise
from fixvote.models.embedded.weights import Layer, StoredTensor, Weights

Array = NDArray[Any]

_MICROSOFT = "com.microsoft"
_ALIGNMENT = 1 << 16


def write_graphs(folder: Path, weights: Weights, example: Sequence[int] | None, lanes: int) -> None:
    """Write body.onnx, head.onnx and the file of weights that both refer to.

    With the tokens of an `example` text the matrices are int8, and otherwise float32. The body takes
    exactly this many `lanes`, whose tokens share the matrix products and each attend to their own cache.
    """
    shape = weights.architecture
    calibration = Calibration(weights, example) if example else None
    with (folder / "weights.bin").open("wb") as data:
        body, x = _Graph(data), "embedded"
        for number in range(shape.layers):
            layer = weights.layer(number)
            examples = calibration.through(layer) if calibration else {}
            x = body.op("Add", x, _attention(body, shape, layer, examples, x, number, lanes))
            x = body.op("Add", x, _mlp(body, shape, layer, examples, x))
            del layer  # before the next is read: one of an 8B model takes nearly a gigabyte
        body.op("Identity", body.norm(x, weights.final_norm(), shape.epsilon), name="states")
        caches = [name for number in range(shape.layers) for n in range(lanes) for name in _caches(number, n)]
        inputs = {
            **dict.fromkeys(["rows", "counts"], TensorProto.INT64),
            **dict.fromkeys(["embedded", "cos", "sin", *caches], TensorProto.FLOAT),
            **{f"mask{n}": TensorProto.FLOAT for n in range(lanes)},
            **{f"{name}{n}": TensorProto.INT32 for name in ("last_slot", "slots") for n in range(lanes)},
        }
        body.save(folder / "body.onnx", inputs, ["states", *(f"new_{name}" for name in caches)])

        head = _Graph(data)
        states = calibration.normed(weights.final_norm()) if calibration else None
        head.op("Identity", head.linear("states", weights.head, states), name="logits")
        head.save(folder / "head.onnx", {"states": TensorProto.FLOAT}, ["logits"])
        data.flush()
        os.fsync(data.fileno())


def _attention(
    graph: "_Graph",
    shape: Architecture,
    layer: Layer,
    examples: dict[str, Floats],
    x: str,
    number: int,
    lanes: int,
) -> str:
    qkv = graph.linear(graph.norm(x, layer.attention_norm, shape.epsilon), layer.qkv, examples.get("qkv"))
    if layer.qkv_bias is not None:
        qkv = graph.op("Add", qkv, graph.constant(layer.qkv_bias))
    widths = [heads * shape.head_width for heads in (shape.heads, shape.key_heads, shape.key_heads)]
    *turning, values = graph.split(qkv, graph.constant(widths), 3)
    if layer.query_norm is not None and layer.key_norm is not None:
        norms = layer.query_norm, layer.key_norm
        turning = [graph.norm_heads(*each, shape.epsilon) for each in zip(turning, norms, strict=True)]
    queries, keys = (
        graph.op("RotaryEmbedding", part, "rows", "cos", "sin", domain=_MICROSOFT) for part in turning
    )
    by_lane = (
        graph.split(part, "counts", lanes, 1) if lanes > 1 else [part] for part in (queries, keys, values)
    )
    mixed = []
    for lane, own in enumerate(zip(*by_lane, strict=True)):
        caches = _caches(number, lane)
        mixed.append(f"mixed{number}.{lane}")
        graph.nodes.append(
            helper.make_node(
                "GroupQueryAttention",
                [*own, *caches, f"last_slot{lane}", f"slots{lane}", "", "", "", f"mask{lane}"],
                [mixed[-1], *(f"new_{name}" for name in caches)],
                domain=_MICROSOFT,
                num_heads=shape.heads,
                kv_num_heads=shape.key_heads,
                scale=shape.attention_scale,
            )
        )
    joined = graph.op("Concat", *mixed, axis=1) if lanes > 1 else mixed[0]
    return graph.linear(joined, layer.out, examples.get("out"))


def _caches(layer: int, lane: int) -> list[str]:
    return [f"keys{layer}.{lane}", f"values{layer}.{lane}"]


def _mlp(graph: "_Graph", shape: Architecture, layer: Layer, examples: dict[str, Floats], x: str) -> str:
    both = graph.linear(graph.norm(x, layer.mlp_norm, shape.epsilon), layer.gate_up, examples.get("gate_up"))
    gate, up = graph.split(both, graph.constant([len(layer.gate_up) // 2] * 2), 2)
    silu = graph.op("QuickGelu", gate, domain=_MICROSOFT, alpha=1.0)
    return graph.linear(graph.op("Mul", silu, up), layer.down, examples.get("down"))


def _transposed(weight: Floats | StoredTensor) -> Floats:
    """In parts, since a large model's head takes gigabytes, and must not be in memory twice."""
    columns = np.empty(weight.shape[::-1], np.float32)
    for start in range(0, len(weight), ROWS_AT_ONCE):
        columns[:, start : start + ROWS_AT_ONCE] = weight[start : start + ROWS_AT_ONCE].T
    return columns


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, data: BinaryIO) -> None:
        self.nodes: list[NodeProto] = []
        self._tensors: list[TensorProto] = []
        self._constants: dict[object, str] = {}
        self._data = data

    def op(self, kind: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def split(self, x: str, sizes: str, parts: int, axis: int = -1) -> list[str]:
        names = [f"n{len(self.nodes)}.{part}" for part in range(parts)]
        self.nodes.append(helper.make_node("Split", [x, sizes], names, axis=axis))
        return names

    def norm(self, x: str, weight: Array, epsilon: float) -> str:
        return self.op("SimplifiedLayerNormalization", x, self.constant(weight), axis=-1, epsilon=epsilon)

    def norm_heads(self, x: str, weight: Array, epsilon: float) -> str:
        heads = self.op("Reshape", x, self.constant([1, -1, len(weight)]))
        return self.op("Reshape", self.norm(heads, weight, epsilon), self.op("Shape", x))

    def linear(self, x: str, weight: Floats | StoredTensor, examples: Floats | None) -> str:
        """The product with a matrix that has a row for each output. With examples of `x`, it is in int8."""
        if examples is None:
            return self.op("MatMul", x, self.stored(_transposed(weight)))
        int8 = quantise(weight, examples)
        x = self.op("Mul", x, self.constant(int8.smoothing))
        x = self.op("Reshape", x, self.constant([-1, len(int8.rotation)]))
        x = self.op("MatMul", x, self.constant(int8.rotation))
        x = self.op("Reshape", x, self.constant([1, -1, weight.shape[1]]))
        # Each token has its own scale, so that its result does not depend on the others in the pass.
        peaks = self.op("ReduceMax", self.op("Abs", x), self.constant([-1]))
        peaks = self.op("Add", peaks, self.constant(np.float32(1e-20)))
        step, zero = self.constant(np.float32(1 / INPUT_LEVELS)), self.constant(np.uint8(INPUT_LEVELS))
        x = self.op("QuantizeLinear", self.op("Div", x, peaks), step, zero)
        inputs = x, self.stored(int8.levels), step, self.stored(int8.scales), zero
        return self.op("Mul", self.op("MatMulIntegerToFloat", *inputs, domain=_MICROSOFT), peaks)

    def constant(self, value: Any) -> str:
        """A small tensor, kept in the graph's own file."""
        array = np.asarray(value)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = f"t{len(self._tensors)}"
            self._tensors.append(numpy_helper.from_array(array, self._constants[key]))
        return self._constants[key]

    def stored(self, array: Array) -> str:
        """A large tensor, written to the file of weights at a place from which it can be mapped."""
        self._data.write(bytes(-self._data.tell() % _ALIGNMENT))
        tensor = TensorProto(
            name=f"t{len(self._tensors)}",
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        place = {"location": Path(self._data.name).name, "offset": self._data.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._data.write(array.view(np.uint8).data)
        self._tensors.append(tensor)
        return tensor.name

    def save(self, path: Path, inputs: dict[str, Any], outputs: Sequence[str]) -> None:
        graph = helper.make_graph(
            self.nodes,
            path.stem,
            [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._tensors,
        )
        versions = [helper.make_opsetid("", 21), helper.make_opsetid(_MICROSOFT, 1)]
        path.write_bytes(helper.make_model(graph, opset_imports=versions, ir_version=10).SerializeToString())
