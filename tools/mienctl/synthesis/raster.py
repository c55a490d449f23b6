"""A z-buffer rasteriser, so that rendering needs neither a GPU nor a display."""

import numpy as np
from numba import njit

from mien.core.arrays import Array


@njit(cache=True, fastmath=True)
def rasterize(vertices: Array, triangles: Array, attributes: Array, size: int) -> tuple[Array, Array]:
    """Interpolated attributes (channels, size, size) and nearest triangle index (size, size), -1 for background.

    vertices: (count, 3), x and y in pixels, z toward the camera. attributes: (count, channels).
    """
    depth = np.full((size, size), -1e9, np.float32)
    nearest = np.full((size, size), -1, np.int32)
    weights = np.zeros((size, size, 2), np.float32)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, ay, bx, by = vertices[a, 0], vertices[a, 1], vertices[b, 0], vertices[b, 1]
        cx, cy = vertices[c, 0], vertices[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if abs(area) < 1e-9:
            continue
        for y in range(max(0, int(np.ceil(min(ay, by, cy)))), min(size, int(max(ay, by, cy)) + 1)):
            for x in range(max(0, int(np.ceil(min(ax, bx, cx)))), min(size, int(max(ax, bx, cx)) + 1)):
                u = ((bx - x) * (cy - y) - (cx - x) * (by - y)) / area
                v = ((cx - x) * (ay - y) - (ax - x) * (cy - y)) / area
                z = u * vertices[a, 2] + v * vertices[b, 2] + (1 - u - v) * vertices[c, 2]
                if min(u, v, 1 - u - v) >= -1e-4 and z > depth[y, x]:
                    depth[y, x], nearest[y, x] = z, t
                    weights[y, x, 0], weights[y, x, 1] = u, v
    result = np.zeros((attributes.shape[1], size, size), np.float32)
    for y in range(size):
        for x in range(size):
            t = nearest[y, x]
            if t >= 0:
                a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
                u, v = weights[y, x, 0], weights[y, x, 1]
                for k in range(attributes.shape[1]):
                    result[k, y, x] = u * attributes[a, k] + v * attributes[b, k] + (1 - u - v) * attributes[c, k]
    return result, nearest


@njit(cache=True, fastmath=True)
def compute_vertex_normals(vertices: Array, triangles: Array) -> Array:
    """Area-weighted unit normals, shape (vertices, 3)."""
    normals = np.zeros_like(vertices)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        for k in range(3):
            i, j = (k + 1) % 3, (k + 2) % 3
            cross = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            cross -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            normals[a, k] += cross
            normals[b, k] += cross
            normals[c, k] += cross
    for n in range(len(normals)):
        length = np.sqrt(normals[n, 0] ** 2 + normals[n, 1] ** 2 + normals[n, 2] ** 2) + 1e-12
        for k in range(3):
            normals[n, k] /= length
    return normals
