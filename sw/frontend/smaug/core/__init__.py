"""The protobuf schema of SMAUG's model files, and the code generated from it."""
