# A narrow white beam crosses the corner of a flint block, and fans out into a rainbow.
camera: {position: [1.6, 4.2, 3.2], look_at: [1.05, 0, 0.25], vfov: 30}
film: {width: 800, height: 500}
render: {samples: 128, max_bounces: 8}
environment: {type: constant, radiance: 0.025}
lights:
  beam: {type: spot, position: [-8, 0.75, 0], direction: [1, -0.075, 0], intensity: 6000, angle: 4, softness: 0.2}
objects:
  floor: {type: plane, point: [0, 0, 0], normal: [0, 1, 0], material: {type: diffuse, color: 0.7}}
  left_of_slit: {type: quad, corner: [-1.5, 0, -2], edge_u: [0, 0, 1.985], edge_v: [0, 1, 0], material: {type: diffuse, color: 0}}
  right_of_slit: {type: quad, corner: [-1.5, 0, 0.015], edge_u: [0, 0, 2], edge_v: [0, 1, 0], material: {type: diffuse, color: 0}}
  block: {type: box, center: [0.12, 0.2, 0.3], size: [0.6, 0.4, 0.6], rotate: [0, 22, 0], material: {type: glass, ior: 1.3, abbe: 6}}
