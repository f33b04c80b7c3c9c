"""The `sparse` engine: learned support vectors of one LUT each."""
