"""Generated from protos/waypost_v1 by `make stubs`."""
