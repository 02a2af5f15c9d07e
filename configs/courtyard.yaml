# Sun, sky and a spot light on plain blocks.
camera: {position: [6, 2.6, 7.5], look_at: [0, 1, 0], vfov: 32, aperture: 0.12}
film: {width: 800, height: 500}
render: {samples: 64, max_bounces: 6}
environment: {type: gradient, bottom: [0.5, 0.36, 0.25], top: [0.05, 0.12, 0.35]}
materials:
  stone: {type: diffuse, color: [0.62, 0.55, 0.45]}
lights:
  sun: {type: directional, direction: [1, -0.55, -0.45], irradiance: [2.4, 1.7, 1]}
  spot: {type: spot, position: [3, 4, 0], direction: [-0.35, -1, -0.4], intensity: [8, 18, 34], angle: 16, softness: 0}
objects:
  ground: {type: plane, point: [0, 0, 0], normal: [0, 1, 0], material: {type: diffuse, color: [0.4, 0.33, 0.26]}}
  wall: {type: box, center: [0, 1.2, -2.6], size: [7, 2.4, 0.3], material: {type: diffuse, color: [0.6, 0.25, 0.14]}}
  near_post: {type: box, center: [-2, 1.1, 1.8], size: [0.4, 2.2, 0.4], material: stone}
  middle_post: {type: box, center: [-2, 1.1, 0.2], size: [0.4, 2.2, 0.4], material: stone}
  far_post: {type: box, center: [-2, 1.1, -1.4], size: [0.4, 2.2, 0.4], material: stone}
  lintel: {type: box, center: [-2, 2.35, 0], size: [0.55, 0.3, 4.9], material: stone}
  plinth: {type: box, center: [0.6, 0.2, 0.6], size: [1.2, 0.4, 1.2], rotate: [0, 20, 0], material: stone}
  globe: {type: sphere, center: [0.6, 0.95, 0.6], radius: 0.55, material: {type: metal, color: [0.85, 0.75, 0.55], roughness: 0.45}}
  ball: {type: sphere, center: [2, 0.3, -1.2], radius: 0.3, material: {type: diffuse, color: 0.75}}
