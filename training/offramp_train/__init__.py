"""Trains the exits of an Offramp model and writes them as ONNX."""
