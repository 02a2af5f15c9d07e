# Sunlight through rippled water, which is a glass mesh, draws caustics on the tiles.
camera: {position: [0.9, 2.1, 2.0], look_at: [0, -0.35, -0.1], vfov: 36}
film: {width: 720, height: 480}
render: {samples: 128, max_bounces: 8}
environment: {type: gradient, bottom: 0.1, top: [0.15, 0.25, 0.4]}
lights:
  sun: {type: directional, direction: [0.25, -1, -0.3], irradiance: [2.2, 2.1, 1.9]}
materials:
  tiles: {type: diffuse, color: {type: checker, even: [0.3, 0.6, 0.7], odd: [0.25, 0.5, 0.65], scale: 16}}
  stone: {type: diffuse, color: [0.6, 0.55, 0.48]}
objects:
  water: {type: mesh, file: assets/ripples.ply, smooth: true, material: {type: glass, ior: 1.33}}
  bed: {type: quad, corner: [-1, -0.7, 1], edge_u: [2, 0, 0], edge_v: [0, 0, -2], material: tiles}
  north: {type: box, center: [0, -0.35, -3.98], size: [14, 0.9, 6], material: stone}
  south: {type: box, center: [0, -0.35, 3.98], size: [14, 0.9, 6], material: stone}
  west: {type: box, center: [-3.98, -0.35, 0], size: [6, 0.9, 1.96], material: stone}
  east: {type: box, center: [3.98, -0.35, 0], size: [6, 0.9, 1.96], material: stone}
