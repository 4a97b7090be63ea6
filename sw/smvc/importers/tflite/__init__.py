"""Imports TensorFlow Lite models: int8 bit for bit as LiteRT's reference kernels compute them, and float32."""
