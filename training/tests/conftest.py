import os
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

IMAGES = 12
ANNOTATION = """<annotation><size><width>{width}</width><height>{height}</height></size>
<object><name>sofa</name><difficult>0</difficult>
<bndbox><xmin>21</xmin><ymin>31</ymin><xmax>80</xmax><ymax>70</ymax></bndbox>
<part><name>hand</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
</object></annotation>"""

os.environ.setdefault("OFFRAMP", str(Path(__file__).parents[2] / "build/bin/offramp"))


@pytest.fixture
def voc_folder(tmp_path):
    """Black images of both orientations, each with one red sofa at (20, 30, 80, 70)."""
    root = tmp_path / "voc"
    for folder in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (root / folder).mkdir(parents=True)
    names = [f"{number:06}" for number in range(IMAGES)]
    for number, name in enumerate(names):
        width, height = (160, 100) if number % 3 else (100, 160)
        image = Image.new("RGB", (width, height))
        ImageDraw.Draw(image).rectangle((20, 30, 79, 69), "red")
        image.save(root / "JPEGImages" / f"{name}.jpg", quality=100, subsampling=0)
        (root / "Annotations" / f"{name}.xml").write_text(ANNOTATION.format(width=width, height=height))
    (root / "ImageSets/Main/trainval.txt").write_text("\n".join(names))
    return root
