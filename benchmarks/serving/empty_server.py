"""A gRPC server that does no work: the ceiling in the comparisons with MLServer.

python -m benchmarks.serving.empty_server PORT
"""

import sys

import grpc
import uvloop


async def unary(request, _context):
    return request[:8]


async def nothing(_request, _context):
    return b""


async def stream(_requests, context):
    while (request := await context.read()) is not grpc.aio.EOF:
        await context.write(request[:8])


async def serve(port):
    server = grpc.aio.server()
    handlers = {
        "Score": grpc.unary_unary_rpc_method_handler(unary),
        "Locate": grpc.unary_unary_rpc_method_handler(unary),
        "StreamScores": grpc.stream_stream_rpc_method_handler(stream),
    }
    server.add_registered_method_handlers("waypost.v1.InferenceService", handlers)
    infer = {"ModelInfer": grpc.unary_unary_rpc_method_handler(nothing)}
    server.add_registered_method_handlers("inference.GRPCInferenceService", infer)
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1]))
