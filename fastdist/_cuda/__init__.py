"""The CUDA backends: `resident` for arrays on the device, `streamed` for those on the host."""
