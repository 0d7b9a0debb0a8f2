"""Writes small surfaces in each format, byte by byte, so that a test can make them wrong."""

import io
import struct
import zipfile

import lzf
import numpy as np
import tifffile
from PIL import Image

XYZ = np.random.default_rng(0).uniform(1, 9, (12, 3)).astype(np.float32)
DEPTH = np.random.default_rng(0).integers(500, 900, (6, 8)).astype(np.uint16)
CAMERA = {"intrinsics": (10, 11, 4, 3), "depth_unit": "mm"}
PLY_FORMS = ("ascii", "binary_little_endian", "binary_big_endian")
PCD_FORMS = ("ascii", "binary", "binary_compressed")


def lines(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


def ply(xyz=XYZ, form="ascii", faces=(), count=None):
    head = f"ply\nformat {form} 1.0\nelement vertex {len(xyz) if count is None else count}\n"
    head += "property uchar quality\n" + "".join(f"property float {axis}\n" for axis in "xyz")
    head += f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    if form == "ascii":
        return head.encode() + lines([(7, *p) for p in xyz] + [(len(f), *f) for f in faces])
    order = "<" if "little" in form else ">"
    records = [struct.pack(f"{order}B3f", 7, *point) for point in xyz]
    records += [struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces]
    return head.encode() + b"".join(records)


def pcd(xyz=XYZ, form="ascii", rows=1, count=None):
    """With a field before x, and padding in two places, which PCL writes only in binary."""
    count = len(xyz) if count is None else count
    head = (
        "VERSION 0.7\nFIELDS label _ x y _ z\nSIZE 2 1 4 4 1 4\nTYPE U U F F U F\n"
        f"COUNT 1 2 1 1 4 1\nWIDTH {count // rows}\nHEIGHT {rows}\nPOINTS {count}\nDATA {form}\n"
    ).encode()
    if form == "ascii":
        return head + lines((7, *point) for point in xyz)
    if form == "binary":
        return head + b"".join(struct.pack("<H2x2f4xf", 7, *point) for point in xyz)
    raw = np.full(len(xyz), 7, "<u2").tobytes() + np.asarray(xyz, "<f4").T.tobytes()
    packed = lzf.compress(raw, 2 * len(raw) + 16) if raw else b""
    return head + struct.pack("<II", len(packed), len(raw)) + packed


def stl(triangles, text):
    if not text:
        records = (struct.pack("<12x9f2x", *corners.ravel()) for corners in triangles)
        return b"solid".ljust(80) + struct.pack("<I", len(triangles)) + b"".join(records)
    loops = (lines(("vertex", *corner) for corner in corners) for corners in triangles)
    facets = (b"facet normal 0 0 1\nouter loop\n%bendloop\nendfacet\n" % loop for loop in loops)
    return b"solid\n" + b"".join(facets) + b"endsolid"


def by_pillow(values=DEPTH, form="PNG", **options):
    Image.fromarray(values).save(stream := io.BytesIO(), form, **options)
    return stream.getvalue()


def tiff(values=DEPTH, **options):
    tifffile.imwrite(stream := io.BytesIO(), values, **options)
    return stream.getvalue()


def x3p(data, columns, rows, z="<DataType>F</DataType>", valid=None, prolog="", feature="SUR"):
    """`data` is the binary points, or a list of the texts of inline ones."""
    link = "<PointDataLink>bindata/data.bin</PointDataLink>"
    link += "" if valid is None else "<ValidPointsLink>bindata/valid.bin</ValidPointsLink>"
    points = f"<DataLink>{link}</DataLink>"
    if isinstance(data, list):
        points = f"<DataList>{''.join(f'<Datum>{text}</Datum>' for text in data)}</DataList>"
    step = "<AxisType>I</AxisType><Increment>{}</Increment>".format
    main = (
        f"{prolog}<ISO5436_2><Record1><FeatureType>{feature}</FeatureType><Axes>"
        f"<CX>{step(0.5)}</CX><CY>{step(2)}</CY><CZ><AxisType>A</AxisType>{z}</CZ></Axes></Record1>"
        f"<Record3><MatrixDimension><SizeX>{columns}</SizeX><SizeY>{rows}</SizeY><SizeZ>1</SizeZ>"
        f"</MatrixDimension>{points}</Record3></ISO5436_2>"
    )
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"main.xml": main, "bindata/data.bin": data}.items():
            if not isinstance(content, list):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        if valid is not None:
            archive.writestr("bindata/valid.bin", valid)
    return stream.getvalue()


def gocator(z, rows=None):
    head = "Info\nCSV Version,Sensor Count\n2,1\nEnd\n\nPart\nFrame,Row Count,Column Count\n"
    head += f"1,{rows or len(z)},{z.shape[1]}\n"
    cells = [["Y\\X", *np.arange(z.shape[1]) / 2]]
    cells += [[y / 4, *("" if np.isnan(v) else v for v in row)] for y, row in enumerate(z)]
    return head.encode() + lines(cells, ",") + b"End"


def gocator_profiles(z, x=None, sources=1, separator=","):
    """A row of `z` for each frame and source. With `x` as well, they are raw profiles."""
    stamp = ["Frame", "Source", "Time", "Encoder", "Y", "Axis"]
    rows = [["Info"], ["CSV Version", "Sensor Count"], [2, 1], ["End"], [], ["Profile"]]
    rows += [["Frame Count", "Column Count"], [len(z) // sources, z.shape[1]]]
    rows.append([*stamp, *np.arange(z.shape[1]) / (2 if x is None else 1)])
    for n in range(len(z)):
        axes = {"Z": z[n], "I": np.full(z.shape[1], 99)} | ({} if x is None else {"X": x[n]})
        for axis, row in axes.items():
            cells = ("" if np.isnan(v) else v for v in row)
            rows.append([*divmod(n, sources), 1000 * n, 500 + n * n, 0.0, axis, *cells])
    return lines([*rows, ["End"]], separator)


def zygo(z, pitch=2e-6, in_counts=False, separator=" "):
    """`z` is in µm, or in counts of 1/32768 of a fringe of 0.32 µm."""
    name = "ASCII Data File - Format 2" if in_counts else "XYZ Data File - Format 1"
    rows = [[f"Zygo {name}"], [1, 8, 3, 5, '"Mon Jan 01 00:00:00 2018"'], [0] * 6]
    rows += [[20, 30, *z.shape[::-1]], ['"first try"'], ['""'], ['"  "']]
    rows += [[0, 0.5, 6.4e-7, 0, 1, 0, pitch, 1705312800], [640, 480, 0, 0, 1, 0, '""'], [0] * 10]
    rows += [[1, *[0] * 8], [0, '""'], [1, 0], ["#"]]
    if in_counts:
        counts = np.nan_to_num(z, nan=2147483640).astype(int).ravel()
        rows += [[7, 8, 9], ["#"], *(counts[n : n + 10] for n in range(0, z.size, 10))]
    else:
        rows += [
            [20 + x, 30 + y, "No Data" if np.isnan(v) else v] for (y, x), v in np.ndenumerate(z)
        ]
    return lines([*rows, ["#"]], separator)


def dektak(z):
    head = "Scan Parameters\r\r\nScan Type,Standard Scan\r\nStylus,Radius: 2.5 µm\r\n"
    head += f"Length,{len(z)}.0 um\r\n\r\r\nScan Data\r\r\nLateral um,Raw Micrometer,\r\n"
    return head.encode("cp1252") + lines(((f"{x}.0", v, "", "\r") for x, v in enumerate(z)), ",")
