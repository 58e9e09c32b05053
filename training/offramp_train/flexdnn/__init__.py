"""FlexDNN (Fang et al., 2020) for any convolutional ONNX classifier. docs/cascades.md describes it."""
