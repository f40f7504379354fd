"""Decode many image files into one array, passing over and naming the unreadable ones."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from svdcl.data.assemble import Array
from svdcl.data.cache import Notes, cached
from svdcl.errors import InputError, log

EXTENSIONS = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".jfif")
MAX_BYTES = 32 * 10**9
Size = tuple[int, int]
Files = tuple[Sequence[str], Callable[[str], bytes]]  # their names, and how to read one


def read_images(
    origin: Path, version: object, open_files: Callable[[], Files], size: Size | None
) -> tuple[Array, list[str]]:
    """The images (N, C, H, W), memory-mapped, and the names of the N files that could be read."""
    slot = (str(origin.resolve()), size)
    pixels, notes = cached(slot, version, lambda target: _decode_all(*open_files(), size, target))
    if skipped := notes["skipped"]:
        log.warning(
            "skipped %d empty or unreadable files in %s:\n  %s", len(skipped), origin, "\n  ".join(skipped)
        )
    return pixels[: len(notes["read"])], notes["read"]


def _decode_all(files: Sequence[str], read: Callable[[str], bytes], size: Size | None, target: Path) -> Notes:
    skipped = set()
    pixels: Array | None = None
    count, first = 0, ""
    for file in files:
        try:
            image = _decode(read(file), size)
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            skipped.add(file)
            continue
        if pixels is None:
            pixels, first = _allocate(target, (len(files), *image.shape)), file
        if image.shape[1:] != pixels.shape[2:]:
            raise InputError(
                f"{file} is {_spell(image.shape)} but {first} is {_spell(pixels.shape)} (height x width); "
                "give --image-size to resize them all"
            )
        if len(image) > pixels.shape[1]:  # the first colour image: the grey ones so far become colour too
            grey = np.array(pixels[:count])
            del pixels
            pixels = _allocate(target, (len(files), *image.shape))
            pixels[:count] = grey
        pixels[count] = image
        count += 1
    if pixels is None:
        raise InputError(f"none of the {len(files)} image files, such as {files[0]}, could be read")
    return {"read": [file for file in files if file not in skipped], "skipped": sorted(skipped)}


def _allocate(target: Path, shape: tuple[int, ...]) -> Array:
    if np.prod(shape) > MAX_BYTES:
        raise InputError(
            f"images of shape {shape} pass the limit of {MAX_BYTES // 10**9} GB; give --image-size"
        )
    return np.lib.format.open_memmap(target, mode="w+", dtype=np.uint8, shape=shape)


def _decode(content: bytes, size: Size | None) -> Array:
    """(1, H, W) for an image without colour, whatever its mode, else (3, H, W)."""
    image: Image.Image = Image.open(io.BytesIO(content))
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        image = Image.fromarray(np.rint(np.asarray(image).clip(0, 65535) / 257).astype(np.uint8))
    elif image.mode == "F":
        raise InputError("floating-point pixels have no fixed range")
    elif image.has_transparency_data:
        image = _flatten(image.convert("RGBA"))
    elif image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    if size and image.size != size[::-1]:
        image = image.resize(size[::-1], Image.Resampling.BILINEAR)
    planes = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
    return planes[:1] if len(planes) == 1 or (planes[1:] == planes[0]).all() else planes


def _flatten(image: Image.Image) -> Image.Image:
    """Lay an RGBA image on white, as a viewer does; or on black, where all its ink is white."""
    colours = np.asarray(image)
    white_ink = (colours[colours[..., 3] > 0] == 255)[:, :3].all()
    backdrop = Image.new("RGBA", image.size, "black" if white_ink else "white")
    return Image.alpha_composite(backdrop, image).convert("RGB")


def _spell(shape: tuple[int, ...]) -> str:
    return f"{shape[-2]}x{shape[-1]}"


def resize(x: Array, size: Size) -> Array:
    """Resize images (N, C, H, W) that came as arrays, the way that image files are."""
    planes = x.reshape(-1, *x.shape[2:])
    resized = np.empty((len(planes), *size), x.dtype)
    for plane, target in zip(planes, resized, strict=True):
        target[:] = Image.fromarray(plane).resize(size[::-1], Image.Resampling.BILINEAR)
    return resized.reshape(*x.shape[:2], *size)
