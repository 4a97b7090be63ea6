"""What each backend expects of its tensors."""

from dataclasses import dataclass

from smaug.core import types_pb2
from smaug.core.types_pb2 import CN, NC, NCHW, NHWC, DataLayout, OpType


@dataclass(frozen=True)
class Backend:
    alignment: int
    image_layout: DataLayout
    weight_layout: DataLayout

    def input_layouts(self, op: OpType) -> tuple[DataLayout, ...]:
        """The layouts of the first inputs of `op`. Any layout will do for the rest."""
        match op:
            case types_pb2.Convolution3d | types_pb2.ConvolutionDepthwise:
                return self.image_layout, self.image_layout
            case types_pb2.MaxPooling | types_pb2.AveragePooling | types_pb2.BatchNorm:
                return (self.image_layout,)
            case types_pb2.InnerProduct:
                return NC, self.weight_layout
            case types_pb2.Softmax:
                return (NC,)
        return ()


BACKENDS = {
    "Reference": Backend(alignment=0, image_layout=NCHW, weight_layout=CN),
    "SMV": Backend(alignment=8, image_layout=NHWC, weight_layout=NC),
}
