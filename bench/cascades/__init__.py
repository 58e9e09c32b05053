"""FlexDNN's experiments, and gates on footage."""
