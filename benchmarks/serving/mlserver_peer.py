"""MLServer at its best setting, for the throughput benchmark. It runs in a venv of its own.

python -m benchmarks.serving.mlserver_peer FOLDER PORT HTTP_PORT NAME...

It serves FOLDER/table.waypost as a plain table, and FOLDER/images.waypost both in torch and through
Waypost's own code. It writes a request for each to FOLDER/NAME.request.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import uvloop
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import NumpyCodec
from mlserver.grpc.converters import ModelInferRequestConverter
from mlserver.types import InferenceRequest, InferenceResponse

import waypost
from waypost.abstraction.network import Network


class Peer(MLModel):
    output = "states"

    async def predict(self, payload):
        answer = self.answer(NumpyCodec.decode_input(payload.inputs[0]))
        return InferenceResponse(
            model_name=self.name, outputs=[NumpyCodec.encode_output(self.output, answer)]
        )

    async def predict_stream(self, payloads):
        async for payload in payloads:
            yield await self.predict(payload)


class ScoreLookup(Peer):
    output = "scores"

    async def load(self):
        model = waypost.load(Path(sys.argv[1]) / "table.waypost")
        x, y = model.positions(np.arange(model.state_count)).T
        self.table = np.zeros((x.max() + 1, y.max() + 1), np.float32)
        self.table[x, y] = model.decisions.score
        return True

    def answer(self, cells):
        return self.table[cells[:, 0], cells[:, 1]]


class Wrapped(Peer):
    async def load(self):
        self.answer = waypost.load(Path(sys.argv[1]) / "images.waypost").abstract_states
        return True


class Torch(Peer):
    async def load(self):
        model = waypost.load(Path(sys.argv[1]) / "images.waypost")
        self.spec, self.states = model.estimator.encoder.spec, model.estimator.codebook.states
        self.centres = torch.tensor(model.estimator.codebook.centres)
        self.network = Network(self.spec, model.estimator.encoder.size, norm=True)
        names = {"stem0.0": "stem0.first", "stem0.1": "stem0.second"}
        weights = {"stem0.scale": self.network.stem0.scale}
        for key, array in model.estimator.encoder.weights.items():
            layer, kind = key.split("/")
            weights[f"{names.get(layer, layer)}.{kind}"] = torch.tensor(
                array.T if kind == "weight" else array
            )
        self.network.load_state_dict(weights)
        images = np.load(Path(sys.argv[1]) / "images.npy")
        assert self.answer(images) == model.abstract_states(images)
        return True

    @torch.inference_mode()
    def answer(self, images):
        z = self.network(self.spec.batch(images))
        return self.states[(self.centres - z[:, None]).square().sum(2).argmin(1).numpy()]


def main(folder, port, http_port, names):
    kinds = {"table": ScoreLookup, "torch": Torch, "wrapped": Wrapped}
    models = {name: kinds[name] for name in names}
    for name in models:
        batch = np.load(folder / ("table.npy" if name == "table" else "images.npy"))
        inputs = [NumpyCodec.encode_input("x", batch)]
        request = ModelInferRequestConverter.from_types(
            InferenceRequest(inputs=inputs), model_name=name, use_raw=name != "table"
        )
        (folder / f"{name}.request").write_bytes(request.SerializeToString())
    settings = Settings(
        host="127.0.0.1",
        grpc_port=port,
        http_port=http_port,
        parallel_workers=0,
        debug=False,
        metrics_endpoint=None,
    )
    served = [ModelSettings(name=name, implementation=kind) for name, kind in models.items()]

    async def serve():
        await MLServer(settings).start(served)

    uvloop.run(serve())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
