# A narrow white beam crosses the corner of a glass block, and fans out into a rainbow.
camera: {position: [0.2, 2.6, 3.8], look_at: [0.9, 0, 0.6], vfov: 24}
film: {width: 800, height: 500}
render: {samples: 128, max_bounces: 8, photons: 1e6}
environment: {type: gradient, bottom: 0.25, top: 0}
lights:
  beam: {type: spot, position: [-8, 0.75, 0], direction: [1, -0.075, 0], intensity: 3500, angle: 1.6, softness: 0.2}
objects:
  floor: {type: plane, point: [0, 0, 0], normal: [0, 1, 0], material: {type: diffuse, color: {type: checker, even: 0.7, odd: 0.5, scale: 5}}}
  left_of_slit: {type: quad, corner: [-1.5, 0, -2], edge_u: [0, 0, 1.985], edge_v: [0, 1, 0], material: {type: diffuse, color: 0}}
  right_of_slit: {type: quad, corner: [-1.5, 0, 0.015], edge_u: [0, 0, 2], edge_v: [0, 1, 0], material: {type: diffuse, color: 0}}
  block: {type: box, center: [0.12, 0.2, 0.3], size: [0.6, 0.4, 0.6], rotate: [0, 22, 0], material: {type: glass, color: 0.85, ior: 1.3, abbe: 6}}
