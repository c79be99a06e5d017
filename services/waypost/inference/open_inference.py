"""inference.GRPCInferenceService: the Open Inference Protocol."""

from functools import lru_cache
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.errors import Damaged, InvalidInput, NotFound, Unavailable
from waypost.inference import open_inference_pb2 as pb
from waypost.inference.scoring import score_batch
from waypost.model import Model
from waypost.server import wire
from waypost.server.host import Host
from waypost_client import tensors

POSITIONS, OBSERVATIONS = "positions", "observations"
_PART = f"{OBSERVATIONS}/"
_OUTPUTS = {"scores": "FP32", "states": "INT64"}

# Each datatype's name in numpy, and the field that holds its elements when they are not raw bytes.
_DATATYPES = {
    "BOOL": ("bool", "bool_contents"),
    "INT8": ("int8", "int_contents"),
    "INT16": ("int16", "int_contents"),
    "INT32": ("int32", "int_contents"),
    "INT64": ("int64", "int64_contents"),
    "UINT8": ("uint8", "uint_contents"),
    "UINT16": ("uint16", "uint_contents"),
    "UINT32": ("uint32", "uint_contents"),
    "UINT64": ("uint64", "uint64_contents"),
    "FP16": ("float16", None),
    "FP32": ("float32", "fp32_contents"),
    "FP64": ("float64", "fp64_contents"),
}
_DATATYPE_OF = {dtype: datatype for datatype, (dtype, _) in _DATATYPES.items()}

_Input = pb.ModelInferRequest.InferInputTensor
_Metadata = pb.ModelMetadataResponse.TensorMetadata


class OpenInferenceServicer:
    SERVICE = pb.DESCRIPTOR.services_by_name["GRPCInferenceService"]

    def __init__(self, host: Host) -> None:
        self._host = host
        self._metadata = pb.ServerMetadataResponse(
            name="waypost", version=metadata.version("waypost")
        )

    async def server_live(self, _: pb.ServerLiveRequest) -> pb.ServerLiveResponse:
        return pb.ServerLiveResponse(live=True)

    async def server_ready(self, _: pb.ServerReadyRequest) -> pb.ServerReadyResponse:
        return pb.ServerReadyResponse(ready=self._host.ready)

    async def server_metadata(self, _: pb.ServerMetadataRequest) -> pb.ServerMetadataResponse:
        return self._metadata

    async def model_ready(self, request: pb.ModelReadyRequest) -> pb.ModelReadyResponse:
        try:
            await self._host.models.get(_reference(request.name, request.version))
        except (NotFound, Damaged, Unavailable):
            return pb.ModelReadyResponse(ready=False)
        return pb.ModelReadyResponse(ready=True)

    async def model_metadata(self, request: pb.ModelMetadataRequest) -> pb.ModelMetadataResponse:
        model, version = await self._host.models.get(_reference(request.name, request.version))
        return pb.ModelMetadataResponse(
            name=request.name,
            versions=[str(version)],
            platform="waypost",
            inputs=_describe_inputs(model),
            outputs=[_Metadata(name=n, datatype=kind, shape=[-1]) for n, kind in _OUTPUTS.items()],
        )

    async def model_infer(self, request: pb.ModelInferRequest) -> pb.ModelInferResponse:
        name, outputs = request.model_name, _read_outputs(request)
        model, version = await self._host.models.get(_reference(name, request.model_version))
        located, scores = await score_batch(self._host, model, _read_inputs(request, model))
        reply = pb.ModelInferResponse.FromString(_reply_header(name, version, outputs, len(scores)))
        reply.id = request.id
        columns = {"scores": (scores, "<f4"), "states": (located.states, "<i8")}
        reply.raw_output_contents.extend([np.asarray(*columns[key]).tobytes() for key in outputs])
        return reply


def _reference(name: str, version: str) -> str:
    return f"{name}@{version}" if version else name


def _describe_inputs(model: Model) -> list[_Metadata]:
    estimator = model.estimator
    if estimator.grid is not None:
        # A MiniGrid position may go on with a heading, and with the rest of the state.
        width = -1 if estimator.index else 2
        return [_Metadata(name=POSITIONS, datatype="FP64", shape=[-1, width])]
    return [
        _Metadata(
            name=part.field(OBSERVATIONS),
            datatype="INT64" if part.categories else _DATATYPE_OF[part.dtype],
            shape=[-1, *part.shape],
        )
        for part in estimator.spec.parts
    ]


def _read_outputs(request: pb.ModelInferRequest) -> tuple[str, ...]:
    names: list[str] = []
    for output in request.outputs[: len(_OUTPUTS) + 1]:
        if output.name not in _OUTPUTS or output.name in names:
            raise _bad(f"the outputs are scores and states, once each, but got {output.name!r}")
        if output.parameters:
            raise _bad(f"output {output.name!r} has parameters, but no extension is supported")
        names.append(output.name)
    return tuple(names or _OUTPUTS)


def _read_inputs(request: pb.ModelInferRequest, model: Model) -> wire.Arrays:
    inputs, raw = request.inputs, request.raw_input_contents
    if raw and len(raw) != len(inputs):
        raise _bad(f"there are {len(inputs)} inputs, but {len(raw)} raw_input_contents")
    whole = OBSERVATIONS if model.estimator.grid is None else POSITIONS
    if len(inputs) == 1 and (only := inputs[0]).name == whole:
        return _read_tensor(only, raw[0] if raw else None)
    wanted = sorted(described.name for described in _describe_inputs(model))
    if len(inputs) != len(wanted) or sorted(tensor.name for tensor in inputs) != wanted:
        raise _bad(f"this model's inputs are {', '.join(wanted)}")
    return {
        tensor.name.removeprefix(_PART): _read_tensor(tensor, raw[index] if raw else None)
        for index, tensor in enumerate(inputs)
    }


def _read_tensor(tensor: _Input, raw: bytes | None) -> NDArray[Any]:
    dtype, field = _DATATYPES.get(tensor.datatype, (None, None))
    try:
        if dtype is None:
            raise ValueError(f"its datatype must be one of {', '.join(_DATATYPES)}")
        if tensor.parameters:
            raise ValueError("it has parameters, but no extension is supported")
        if raw is None:
            if field is None:
                raise ValueError(f"{tensor.datatype} must be sent in raw_input_contents")
            elements = getattr(tensor.contents, field)[:]
            raw = np.array(elements, np.dtype(dtype).newbyteorder("<")).tobytes()
        return tensors.from_buffer(dtype, tensor.shape, raw)
    except (ValueError, OverflowError) as error:
        raise _bad(f"input {tensor.name!r} is malformed: {error}") from None


@lru_cache(maxsize=1024)  # Parsing these bytes is quicker than building the message.
def _reply_header(name: str, version: int, outputs: tuple[str, ...], count: int) -> bytes:
    reply = pb.ModelInferResponse(model_name=name, model_version=str(version))
    for output in outputs:
        reply.outputs.add(name=output, datatype=_OUTPUTS[output], shape=[count])
    return reply.SerializeToString()


def _bad(message: str) -> InvalidInput:
    return InvalidInput("BAD_REQUEST", message)
