"""Rewrites OBJ text in the plain form that trimesh reads rightly.

Left to itself, it misreads or drops tabs, indents, relative indices, concave polygons, and faces that
differ in whether they have normals or texture coordinates.
"""

import re

import numpy as np

_COMMENT = re.compile(r"^#.*|[ \t]#[ \t].*", re.MULTILINE)
_KINDS = ("v", "vt", "vn")


def tidy_obj(text: str) -> str:
    lists: dict[str, list[str]] = {kind: [] for kind in _KINDS}
    others: list[str] = []
    faces: list[list[str]] = []  # a `usemtl` line stays in its place among them
    for line in _COMMENT.sub("", text).replace("\\\n", " ").split("\n"):
        kind, *words = line.split() or [""]
        if kind == "f":
            if len(words) < 3:
                raise ValueError(f"a face has fewer than three corners, in {line.strip()!r}; the file may be cut off")
            faces.append([_absolute(corner, lists) for corner in words] if "-" in line else words)
        elif kind in lists:
            if len(words) < (1 if kind == "vt" else 3):
                raise ValueError(f"a number is missing, in {line.strip()!r}; the file may be cut off")
            lists[kind].append(
                " ".join([*words, "0"][:2] if kind == "vt" else words[:6] if len(words) > 5 else words[:3])
            )
        elif kind == "usemtl":
            faces.append([" ".join([kind, *words])])
        elif kind == "mtllib":
            others.append(" ".join([kind, *words]))

    if any(len(face) > 3 for face in faces):
        faces = _without_concave(faces, np.loadtxt(lists["v"], usecols=range(3), ndmin=2))
    if lists["vt"] or lists["vn"]:  # a corner that lacks either gets zeros
        lists["vt"].append("0 0")
        lists["vn"].append("0 0 0")
    spare = str(len(lists["vt"])), str(len(lists["vn"]))

    def whole(corner: str) -> str:
        place, texture, normal, *_ = *corner.split("/"), "", ""
        return f"{place}/{texture or spare[0]}/{normal or spare[1]}"

    lines = (
        face[0] if len(face) == 1 else "f " + " ".join(map(whole, face) if lists["vt"] else face) for face in faces
    )
    numbers = (f"{kind} " + f"\n{kind} ".join(rows) for kind, rows in lists.items() if rows)
    return "\n".join([*others, *numbers, *lines])


def _absolute(corner: str, lists: dict[str, list[str]]) -> str:
    indices = zip(corner.split("/"), _KINDS, strict=False)
    return "/".join(str(len(lists[kind]) + 1 + int(i)) if i.startswith("-") else i for i, kind in indices)


def _without_concave(faces: list[list[str]], vertices: np.ndarray) -> list[list[str]]:
    from mapbox_earcut import triangulate_float64

    pieces: dict[int, list[list[str]]] = {}
    for size in {len(face) for face in faces} - {1, 3}:
        numbers = [number for number, face in enumerate(faces) if len(face) == size]
        points = vertices[np.array([[int(corner.partition("/")[0]) - 1 for corner in faces[n]] for n in numbers])]
        points -= points[:, :1].copy()
        fan = np.cross(points[:, 1:-1], points[:, 2:])
        normals = fan.sum(axis=1)
        for i in np.flatnonzero((np.einsum("fti,fi->ft", fan, normals) < 0).any(axis=1)):  # its fan folds over
            flat = np.ascontiguousarray(np.delete(points[i], abs(normals[i]).argmax(), axis=1))
            triangles = triangulate_float64(flat, np.array([size], np.uint32)).reshape(-1, 3)
            a, b, c = points[i][triangles.T]
            turned = np.where(np.cross(b - a, c - a) @ normals[i][:, None] < 0, triangles[:, ::-1], triangles)
            pieces[numbers[i]] = [[faces[numbers[i]][corner] for corner in triangle] for triangle in turned]
    return [piece for number, face in enumerate(faces) for piece in pieces.get(number, [face])]
