"""A picture as cameras and other people's programs write it, and what comes in place of one."""

import base64
import gzip
import io
import struct
import subprocess
import zlib

from cameras.simulated import FFMPEG
from PIL import ExifTags, Image, ImageOps

# What each of EXIF's orientations undoes.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
XMP = b'http://ns.adobe.com/xap/1.0/\0<x:xmpmeta xmlns:x="adobe:ns:meta/"/>'


def encoded(picture, file_format="PNG", **options):
    file = io.BytesIO()
    picture.save(file, file_format, **options)
    return file.getvalue()


def pillow(file_format, mode="RGB", **options):
    return lambda picture: encoded(picture.convert(mode), file_format, **options)


JPEG = pillow("JPEG", quality=95)
PPM = pillow("PPM")


def program(command, source=PPM):
    return lambda picture: subprocess.check_output(command.split(), input=source(picture))


def cjpeg(options):
    return program(f"cjpeg -quality 95 {options}")


def cwebp(options, source=PPM):
    return program(f"cwebp -quiet {options} -o - -- -", source)


def magick(options, source=PPM):
    return program(f"convert-im6 - {options}:-", source)


def ffmpeg(options):
    return program(f"{' '.join(FFMPEG)} -f ppm_pipe -i - {options} -f image2pipe -")


def turned(orientation, file_format, **options):
    def write(picture):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[ExifTags.Base.Orientation] = orientation
        stored = picture.transpose(STORED_AS[orientation]) if orientation in STORED_AS else picture
        return encoded(stored, file_format, exif=exif, quality=95, **options)

    return write


def with_second_picture(file_format):
    return lambda picture: encoded(
        picture, file_format, save_all=True, append_images=[ImageOps.flip(picture)], quality=95
    )


def with_alpha(picture):
    """From clear at the top to opaque at the bottom."""
    return Image.merge("RGBA", [*picture.split(), Image.linear_gradient("L").resize(picture.size)])


def with_app1(jpeg, *bodies):
    return (
        jpeg[:2] + b"".join(b"\xff\xe1" + struct.pack(">H", len(one) + 2) + one for one in bodies) + jpeg[2:]
    )


def from_a_phone(picture):
    """XMP comes before EXIF, which has a thumbnail with an orientation of its own."""
    thumbnail = turned(3, "JPEG")(picture.resize((32, 24)))
    first = struct.pack(">H HHIH2x I", 1, 0x112, 3, 1, 6, 26)
    second = struct.pack(
        ">H HHIH2x HHII HHII 4x", 3, 0x112, 3, 1, 3, 0x201, 4, 1, 68, 0x202, 4, 1, len(thumbnail)
    )
    exif = b"Exif\0\0MM\0*\0\0\0\x08" + first + second + thumbnail
    return with_app1(JPEG(picture.transpose(STORED_AS[6])), XMP, exif)


def from_a_webcam(picture):
    """It leaves out the standard Huffman tables."""
    data = encoded(picture, "JPEG", quality=95, subsampling="4:2:2")
    while (start := data.find(b"\xff\xc4")) >= 0:
        data = data[:start] + data[start + 2 + int.from_bytes(data[start + 2 : start + 4]) :]
    return data


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def top_down_bmp(picture):
    data = encoded(ImageOps.flip(picture), "BMP")
    return data[:22] + struct.pack("<i", -picture.height) + data[26:]


def with_exif_last(picture):
    data = turned(6, "PNG")(picture)
    start = data.index(b"eXIf") - 4
    end = start + 12 + int.from_bytes(data[start : start + 4])
    return data[:start] + data[end:-12] + data[start:end] + data[-12:]


def few_colours(picture):
    return PPM(picture.quantize(16))


# Each name starts with the format, and has "grey" if the colours are lost, or "turned" if EXIF turns it.
WRITERS = {
    "jpeg": JPEG,
    **{f"jpeg sampled {n}": cjpeg(f"-sample {n}") for n in ["1x1", "2x1", "1x2", "4x1", "1x4", "4x2", "3x1"]},
    "jpeg sampled unevenly": cjpeg("-sample 2x2,2x1,1x2"),
    "jpeg sampled alike": cjpeg("-sample 1x2,1x2,1x2"),
    "jpeg progressive": cjpeg("-progressive"),
    "jpeg arithmetic": cjpeg("-arithmetic"),
    "jpeg arithmetic and progressive": cjpeg("-arithmetic -progressive"),
    "jpeg with restarts": cjpeg("-optimize -restart 3B"),
    "jpeg rgb": cjpeg("-rgb"),
    "jpeg grey": cjpeg("-grayscale"),
    "jpeg grey sampled 2x2": cjpeg("-grayscale -sample 2x2"),
    "jpeg cmyk": pillow("JPEG", "CMYK", quality=95),
    "jpeg ycck": magick("-colorspace CMYK -quality 95 jpeg"),
    "jpeg by ffmpeg": ffmpeg("-c:v mjpeg -q:v 2 -pix_fmt yuvj422p"),
    "jpeg with no tables": from_a_webcam,
    "jpeg with a trailer": lambda picture: JPEG(picture) + bytes(100) + b"trailer",
    "jpeg with padding": lambda picture: JPEG(picture)[:-2] + b"\0\0\0\xff\xff\xff\xd9",
    "jpeg with two pictures": with_second_picture("MPO"),
    "jpeg with damaged exif": lambda picture: with_app1(JPEG(picture), b"Exif\0\0MM\0*\xff\xff\xff\xff"),
    "jpeg turned by a phone": from_a_phone,
    **{f"jpeg turned {n}": turned(n, "JPEG") for n in range(1, 9)},
    "png": pillow("PNG"),
    **{f"png grey {mode}": pillow("PNG", mode) for mode in ("1", "L", "LA")},
    "png grey 16-bit": ffmpeg("-c:v png -pix_fmt gray16be"),
    "png alpha": lambda picture: encoded(with_alpha(picture)),
    "png palette": lambda picture: encoded(picture.quantize()),
    "png transparent palette": lambda picture: encoded(picture.quantize(16), bits=4, transparency=0),
    "png 16-bit": magick("-depth 16 png64"),
    "png interlaced": magick("-interlace PNG png24"),
    "png animated": with_second_picture("PNG"),
    **{f"png turned {n}": turned(n, "PNG") for n in range(2, 9)},
    "png turned at its end": with_exif_last,
    "webp": cwebp("-q 95"),
    "webp lossless": cwebp("-lossless"),
    "webp alpha": cwebp("-q 95 -exact", lambda picture: encoded(with_alpha(picture))),
    "webp turned by a phone": cwebp("-q 95 -metadata all", from_a_phone),
    **{f"webp turned {n}": turned(n, "WEBP") for n in range(2, 9)},
    "bmp": pillow("BMP"),
    **{f"bmp grey {mode}": pillow("BMP", mode) for mode in ("1", "L")},
    "bmp palette": lambda picture: encoded(picture.quantize(), "BMP"),
    "bmp 4-bit palette": magick("-type Palette -compress None bmp3", few_colours),
    "bmp run lengths": magick("-type Palette -compress RLE bmp3", lambda picture: PPM(picture.quantize())),
    "bmp alpha": magick("bmp", lambda picture: encoded(with_alpha(picture))),
    "bmp os2": magick("-type TrueColor bmp2"),
    "bmp 565": ffmpeg("-c:v bmp -pix_fmt rgb565le"),
    "bmp top down": top_down_bmp,
}


def impostors(picture):
    """Pairs of a file that is refused, and words of the refusal."""
    jpeg, png = JPEG(picture), encoded(picture)
    page = "<!DOCTYPE html>\r\n<html><title>401 Unauthorized</title></html>"
    form = b'--x\r\nContent-Disposition: form-data; name="image"\r\n\r\n' + jpeg + b"\r\n--x--\r\n"
    whole = {"JPEG": jpeg, "PNG": png, "WebP": encoded(picture, "WEBP"), "BMP": encoded(picture, "BMP")}
    return [
        (b"", "is empty"),
        *((data[: len(data) // 2], f"{name} image is cut off") for name, data in whole.items()),
        (from_a_phone(picture)[:-9], "JPEG image is cut off"),
        (jpeg[:-40] + b"\xff\xd9", "JPEG image cannot be read"),
        (page.encode("utf-8-sig"), "an HTML page"),
        (b'<?xml version="1.0"?><ResponseStatus>Device Busy</ResponseStatus>', "XML"),
        (b'[{"cmd": "Snap", "error": {"detail": "please login first"}}]', "JSON"),
        (b"Error\r\nInvalid Authority!\r\n", "is text"),
        *((base64.b64encode(data), "base64") for data in whole.values()),
        (b"data:image/png;base64," + base64.encodebytes(png), "base64"),
        (form, "multipart"),
        (gzip.compress(jpeg), "gzip"),
        (encoded(picture, "GIF"), "a GIF"),
        *((magick(f"-define tiff:endian={order} tiff")(picture), "a TIFF") for order in ("lsb", "msb")),
        (encoded(picture, "AVIF", speed=10), "an AVIF"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "a HEIC"),
        (with_second_picture("WEBP")(picture), "animated"),
    ]
