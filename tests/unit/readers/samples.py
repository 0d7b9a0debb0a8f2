"""A small, sound file for each of the parsers. Those named depth need a camera."""

import gzip
import io
import json

import numpy as np
import openpyxl
import pandas as pd

from tests.unit.readers import surface_files as write
from tests.unit.readers.surface_files import DEPTH, XYZ, lines

FACES = [(0, 1, 2), (3, 2, 1, 0)]
Z = np.random.default_rng(0).uniform(1, 9, (4, 6)).round(2)
WIDE = [["part_id", "measured_at", "lot", *np.arange(6) / 2]]
WIDE += [[f"p{n}", f"25.03.2024 14:0{n}", "A", *row] for n, row in enumerate(Z)]
LONG = [["part", "time", "x [mm]", "z [mm]"]]
LONG += [[f"p{n}", f"2024-03-25T14:0{n}Z", x, z] for (n, x), z in np.ndenumerate(Z)]
STROKE = [[abs(6 - n), z] for n, z in enumerate(Z.flat[:13])]
LENS = {"fx": 10, "fy": 11, "ppx": 4, "ppy": 3, "width": 8, "height": 6, "depth_unit": "0.25 mm"}
LENS |= {"model": "Brown Conrady", "coeffs": [-0.2, 0.05, 0.001, 0, 0]}
PCL = {"focal_length_x": 10, "focal_length_y": 11, "principal_point_x": 4, "principal_point_y": 3}
PCL |= {"z_multiplication_factor": 0.001}


def saved(save, *arguments, **more):
    save(stream := io.BytesIO(), *arguments, **more)
    return stream.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return saved(book.save)


SAMPLES = {
    "wide.csv": lines([["Line 3"], [], *WIDE, ["Total", "", "", *Z.sum(axis=0)]], ","),
    "german.csv": lines(
        WIDE[:1] + [[*r[:3], *(f"{v:n}".replace(".", ",") for v in r[3:])] for r in WIDE[1:]], ";"
    ),
    # From some hundred lines on, pyarrow reads a table's body.
    "many.csv": lines(WIDE[:1] + [[f"p{n}", *WIDE[1 + n % 4][1:]] for n in range(260)], ","),
    "many-points.csv": lines(
        LONG[:1] + [[f"q{n}{row[0]}", *row[1:]] for n in range(11) for row in LONG[1:]], ";"
    ),
    "bare.txt": lines(Z, "\t"),
    "long.csv.gz": gzip.compress(lines(LONG, ","), mtime=0),
    "stroke.csv": lines([["Date", "2024-03-25 14:05"], ["x", "force"], ["mm", "kN"], *STROKE], ";"),
    "cloud.csv": lines([["X [mm]", "Y [mm]", "Z [mm]"], *XYZ], ","),
    "corner.csv": lines([["Y\\X", *range(6)], *([y, *row] for y, row in enumerate(Z))], ","),
    "gwyddion.txt": b"# Width: 1 mm\n# Height: 1 mm\n# Value units: m\n" + lines(Z),
    "gocator.csv": write.gocator(Z),
    "gocator-profiles.csv": write.gocator_profiles(Z),
    "gocator-raw.csv": write.gocator_profiles(Z, Z.cumsum(axis=1), sources=2),
    "dektak.csv": write.dektak(Z[0]),
    "wheel.whl": b"MINIPROF\n" + lines(STROKE),
    "zygo.xyz": write.zygo(Z),
    "zygo.txt": write.zygo(Z * 100, in_counts=True),
    "titled.xyz": b"12\nthe top side\n" + lines(XYZ),
    "two.pts": 2 * (b"12\n" + lines(XYZ)),
    **{f"{form}.ply": write.ply(XYZ, form, FACES) for form in write.PLY_FORMS},
    **{f"{form}.pcd": write.pcd(XYZ, form, rows=3) for form in write.PCD_FORMS},
    **{f"{text}.stl": write.stl(XYZ[:6].reshape(2, 3, 3), text) for text in (True, False)},
    "map.x3p": write.x3p(XYZ.tobytes(), 6, 6, valid=b"\xff" * 5),
    "profile.x3p": write.x3p(list(Z[0]), 6, 1, feature="PRF"),
    "depth.png": write.by_pillow(),
    "depth.tif": write.tiff(compression="zlib"),
    "depth-lzw.tif": write.by_pillow(form="TIFF", compression="tiff_lzw"),
    "depth.npy": saved(np.save, DEPTH),
    "heights.tif": write.tiff(Z),
    "lens.json": json.dumps(LENS).encode(),
    "frame.xml": f"<depth>{''.join(f'<{k}>{v}</{k}>' for k, v in PCL.items())}</depth>".encode(),
    "parts.npz": saved(np.savez, z=Z, x=np.arange(6), part_id=list("abcd"), lot=[1, 1, 2, 2]),
    "parts.xlsx": workbook(WIDE),
    "parts.parquet": saved(pd.DataFrame(LONG[1:], columns=LONG[0]).to_parquet),
}
