"""The first part of the exported graph: `load_page` and `warp_to_canvas`, for an image of any size.

ONNX has no area interpolation, and its other filters change the look of small text enough to lose accuracy.
"""

import onnx
from onnxscript import FLOAT, UINT8, script
from onnxscript import opset18 as op
from onnxscript.optimizer import optimize

from layoutsynth.detect.data.transforms import OVERSAMPLING_FACTOR, Size

OPSET_VERSION = 18
FLOAT_TYPE = onnx.TensorProto.FLOAT
INT64_TYPE = onnx.TensorProto.INT64
PILLOW_CUBIC_COEFFICIENT = -0.5


def build_resizing_model(canvas: Size) -> onnx.ModelProto:
    """Return a model from `image` to `canvas_image (1, 3, H, W)` and `image_shape`, its height and width."""
    canvas_shape = [canvas[1], canvas[0]]
    oversampled_shape = [round(OVERSAMPLING_FACTOR * side) for side in canvas_shape]

    @script()
    def resize_to_canvas(
        image: UINT8["height", "width", 3],  # type: ignore[name-defined, type-arg, valid-type]  # noqa: F821
    ) -> tuple[FLOAT[1, 3, None, None], FLOAT[2]]:  # type: ignore[type-arg, valid-type]
        image_shape = op.Cast(op.Shape(image, end=2), to=FLOAT_TYPE)
        target_shape = op.Cast(op.Constant(value_ints=oversampled_shape), to=FLOAT_TYPE)
        # A large page is first decoded at a half, a quarter or an eighth of its size.
        factors = op.Constant(value_floats=[1.0, 2.0, 4.0, 8.0])
        max_factor = op.ReduceMin(image_shape / target_shape)
        factor = op.ReduceMax(op.Where(factors <= max_factor, factors, 1.0))
        reduced_shape = op.Floor(image_shape / factor)
        reduced = op.Resize(
            op.Unsqueeze(op.Transpose(op.Cast(image, to=FLOAT_TYPE), perm=[2, 0, 1]), [0]),
            None,
            None,
            op.Concat([1, 3], op.Cast(reduced_shape, to=INT64_TYPE), axis=0),
            mode="cubic",
            cubic_coeff_a=PILLOW_CUBIC_COEFFICIENT,
            antialias=1,
            exclude_outside=1,
        )
        is_shrinking = op.ReduceMin(reduced_shape - target_shape) >= 0.0
        pixels = op.Clip(reduced, 0.0, 255.0)
        pixels = _resize_rows(pixels, target_shape[1], is_shrinking)
        pixels = _resize_rows(op.Transpose(pixels, perm=[0, 1, 3, 2]), target_shape[0], is_shrinking)
        oversampled = op.Round(op.Transpose(pixels, perm=[0, 1, 3, 2]))
        sizes = op.Concat([1, 3], op.Constant(value_ints=canvas_shape), axis=0)
        canvas_image = op.Round(op.Resize(oversampled, None, None, sizes, mode="linear"))
        return canvas_image, image_shape

    # This inlines the functions and folds the casts of constants, about which onnxruntime would warn.
    return optimize(resize_to_canvas.to_model_proto())


@script()
def _integrate_rows(pixels, prefix_sums, positions):  # type: ignore[no-untyped-def]
    """Return the sum of each row up to each of the fractional `positions`."""
    indices = op.Min(op.Cast(positions, to=INT64_TYPE), op.Shape(pixels, start=3) - 1)
    fractions = positions - op.Cast(indices, to=FLOAT_TYPE)
    return op.Gather(prefix_sums, indices, axis=3) + fractions * op.Gather(pixels, indices, axis=3)


@script()
def _resize_rows(pixels, new_width, is_shrinking):  # type: ignore[no-untyped-def]
    """Resize the last axis as OpenCV's `INTER_AREA` does: each pixel is the mean over an interval."""
    width = op.Cast(op.Shape(pixels, start=3), to=FLOAT_TYPE)
    indices = op.Range(0.0, new_width, 1.0)
    area_starts = indices * width / new_width
    # If either axis grows, OpenCV blends two adjacent pixels on both axes, which is an interval of length 1.
    first_pixels = op.Floor(area_starts)
    weights = op.Relu(indices + 1.0 - (first_pixels + 1.0) * new_width / width)
    blend_starts = op.Min(first_pixels + weights, width - 1.0)
    starts = op.Where(is_shrinking, area_starts, blend_starts)
    length = op.Where(is_shrinking, width / new_width, 1.0)
    prefix_sums = op.CumSum(pixels, 3, exclusive=1)
    upper_sums = _integrate_rows(pixels, prefix_sums, starts + length)
    return (upper_sums - _integrate_rows(pixels, prefix_sums, starts)) / length
