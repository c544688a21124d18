"""A program: any image on stdin, and on stdout a JPEG or PNG that the API takes.

It runs apart from the launcher, so that a hostile image costs the launcher no memory and cannot crash it.
"""

import io
import resource
import sys

from PIL import Image, ImageOps

_LONGEST_SIDE = 1568  # the API would scale anything larger down itself
_LARGEST_PNG = 1 << 20
_MEMORY = 2 << 30
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")


def shrink(data: bytes, most_pixels: int) -> bytes:
    Image.MAX_IMAGE_PIXELS = None
    Image.init()
    opened = Image.open(io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN])
    if opened.width * opened.height > most_pixels:
        sys.exit(f"it has more than {most_pixels // 1_000_000} megapixels")
    is_photo = opened.format in ("JPEG", "MPO")
    opened.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    upright = ImageOps.exif_transpose(opened).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    output = io.BytesIO()
    if not is_photo:
        image.save(output, "PNG")
    if is_photo or output.tell() > _LARGEST_PNG:
        image.save(output := io.BytesIO(), "JPEG", quality=85)
    return output.getvalue()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    try:
        sys.stdout.buffer.write(shrink(sys.stdin.buffer.read(), int(sys.argv[1])))
    except MemoryError:
        sys.exit("it is too large to open")
    except Exception:
        sys.exit("it is damaged, or in a format that I cannot read")
