import os

from PIL import Image, ImageFilter

from bench.workloads import stamp
from bench.workloads.real import output
from runner import task


def work(path):
    stamp(path)
    picture = Image.effect_mandelbrot((420, 280), (-2.1, -1, 0.9, 1), 22).convert("RGB")
    picture.filter(ImageFilter.SHARPEN).resize((210, 140)).save(output(f"{os.getpid()}.webp"))


job = task(work)
