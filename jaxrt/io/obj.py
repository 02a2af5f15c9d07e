"""Rewrites OBJ text in the plain form that trimesh reads rightly.

Left to itself, it misreads or drops tabs, indents, relative indices, concave polygons, and faces that
differ in whether they have normals or texture coordinates.
"""

import re

import numpy as np

_COMMENT = re.compile(r"#(?:(?<![^\n]#)|(?<=[ \t]#)[ \t]).*")  # a whole line, or after a space and before one
_PLAIN = (r"v \S++ \S++ \S++", r"vn \S++ \S++ \S++", r"vt \S++ \S++", r"f [\d/]++ [\d/]++(?: [\d/]++)++")
# A run of lines of one kind that are plain already, or else any one line.
_LINES = re.compile("(?P<plain>" + "|".join(rf"(?:{line}\n)++" for line in _PLAIN) + ")|.+")
_AFTER_PLACE = re.compile(r"/\S*")
_KINDS = ("v", "vt", "vn")


def tidy_obj(text: str) -> str:
    lists: dict[str, list[str]] = {kind: [] for kind in (*_KINDS, "f", "mtllib")}
    groups = {"": lists["f"]}  # faces, by their `usemtl` line
    for found in _LINES.finditer(_COMMENT.sub("", text).replace("\\\n", " ")):
        if found["plain"]:
            lists[found[0][:2].rstrip()] += found[0].splitlines()
        elif (words := found[0].split()) and words[0] in lists:
            lists[words[0]].append(" ".join([words[0], *_plain(words[0], words[1:], lists)]))
        elif words[:1] == ["usemtl"]:
            lists["f"] = groups.setdefault(" ".join(words), [])

    if any(face.count(" ") > 3 for faces in groups.values() for face in faces):
        vertices = np.loadtxt(lists["v"], usecols=(1, 2, 3), ndmin=2)
        groups = {material: _without_concave(faces, vertices) for material, faces in groups.items()}
    uvs, normals = lists["vt"] and [*lists["vt"], "vt 0 0"], lists["vn"] and [*lists["vn"], "vn 0 0 0"]
    blocks = (material + _alike(faces, len(uvs), len(normals)) for material, faces in groups.items() if faces)
    return "\n".join([*lists["mtllib"], *lists["v"], *uvs, *normals, *blocks])


def _plain(kind: str, words: list[str], lists: dict[str, list[str]]) -> list[str]:
    if kind == "mtllib":
        return words
    if len(words) < (1 if kind == "vt" else 3):
        cause = "a face has fewer than three corners" if kind == "f" else "a number is missing"
        raise ValueError(f"{cause}, in {' '.join([kind, *words])!r}; the file may be cut off")
    if kind == "f":
        return [_absolute(corner, lists) if "-" in corner else corner for corner in words]
    return [*words, "0"][:2] if kind == "vt" else words[: 6 if len(words) > 5 else 3]


def _absolute(corner: str, lists: dict[str, list[str]]) -> str:
    indices = zip(corner.split("/"), _KINDS, strict=False)
    return "/".join(str(len(lists[kind]) + 1 + int(i)) if i.startswith("-") else i for i, kind in indices)


def _alike(faces: list[str], last_uv: int, last_normal: int) -> str:
    """Their lines, in which a corner that lacks what others have gets the zeros that end each list."""

    def completed(corner: re.Match[str]) -> str:
        return f" {corner[1]}/{corner[2] or last_uv or ''}/{corner[3] or last_normal or ''}".rstrip("/")

    whole = r"\d++/" + (r"\d++" if last_uv else r"\d*+") + (r"/\d" if last_normal else "")
    text = "\n".join(["", *faces])
    return re.sub(rf" (?!{whole})(\d+)/?(\d*)/?(\d*)", completed, text) if last_uv or last_normal else text


def _without_concave(faces: list[str], vertices: np.ndarray) -> list[str]:
    from mapbox_earcut import triangulate_float64

    pieces: dict[int, list[str]] = {}
    sizes = np.array([face.count(" ") for face in faces])
    for size in np.unique(sizes[sizes > 3]):
        numbers = np.flatnonzero(sizes == size).tolist()
        places = _AFTER_PLACE.sub("", "\n".join([faces[number] for number in numbers])).split("\n")
        points = vertices[np.loadtxt(places, int, usecols=range(1, size + 1), ndmin=2) - 1]
        points -= points[:, :1].copy()
        fan = np.cross(points[:, 1:-1], points[:, 2:])
        normals = fan.sum(axis=1)
        for i in np.flatnonzero((np.einsum("fti,fi->ft", fan, normals) < 0).any(axis=1)):  # its fan folds over
            flat = np.ascontiguousarray(np.delete(points[i], abs(normals[i]).argmax(), axis=1))
            triangles = triangulate_float64(flat, np.array([size], np.uint32)).reshape(-1, 3)
            a, b, c = points[i][triangles.T]
            turned = np.where(np.cross(b - a, c - a) @ normals[i][:, None] < 0, triangles[:, ::-1], triangles)
            corners = np.array(faces[numbers[i]].split()[1:])
            pieces[numbers[i]] = ["f " + " ".join(triangle) for triangle in corners[turned]]
    return [piece for number, face in enumerate(faces) for piece in pieces.get(number, (face,))]
