camera: {position: [0, 0, 3.9], look_at: [0, 0, 0], vfov: 39.3}
film: {width: 32, height: 24}
render: {samples: 128, max_bounces: 8}
materials:
  white: {type: diffuse, color: [0.85, 0.7, 0.65]}
objects:
  floor: {type: quad, corner: [-1, -1, 1], edge_u: [2, 0, 0], edge_v: [0, 0, -2], material: white}
  ceiling: {type: quad, corner: [-1, 1, -1], edge_u: [2, 0, 0], edge_v: [0, 0, 2], material: white}
  back: {type: quad, corner: [-1, -1, -1], edge_u: [2, 0, 0], edge_v: [0, 2, 0], material: white}
  left: {type: quad, corner: [-1, -1, 1], edge_u: [0, 0, -2], edge_v: [0, 2, 0], material: {type: diffuse, color: [0.57, 0.04, 0.04]}}
  right: {type: quad, corner: [1, -1, -1], edge_u: [0, 0, 2], edge_v: [0, 2, 0], material: {type: diffuse, color: [0.1, 0.38, 0.08]}}
  short: {type: box, center: [0.335, -0.7, 0.38], size: 0.6, rotate: [0, -17, 0], material: white}
  tall: {type: box, center: [-0.33, -0.4, -0.28], size: [0.6, 1.2, 0.6], rotate: [0, 18, 0], material: white}
  lamp: {type: quad, corner: [-0.23, 0.99, -0.18], edge_u: [0.46, 0, 0], edge_v: [0, 0, 0.38], material: {type: emissive, radiance: [18, 14, 7]}}
