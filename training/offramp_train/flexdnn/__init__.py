"""FlexDNN (Fang et al., 2020) for any convolutional ONNX classifier. docs/flexdnn.md describes it."""
