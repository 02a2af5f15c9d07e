# A close-up at dusk: a fast lens turns the far lanterns into discs.
camera: {position: [0, 0.11, 0.75], look_at: [0, 0.085, 0], focal_length_mm: 70, f_number: 2, focus_distance: 0.72}
film: {width: 800, height: 500}
render: {samples: 256, max_bounces: 6}
environment: {type: gradient, bottom: 0, top: [0.015, 0.03, 0.08]}
materials:
  amber: {type: emissive, radiance: [16, 7, 1.5]}
  rose: {type: emissive, radiance: [14, 2.5, 3.5]}
  teal: {type: emissive, radiance: [1.5, 8, 9]}
objects:
  table: {type: box, center: [0, -0.02, -0.2], size: [1.6, 0.04, 1.2], material: {type: metal, color: [0.12, 0.1, 0.09], roughness: 0.35}}
  ivory: {type: sphere, center: [-0.06, 0.045, 0], radius: 0.045, material: {type: diffuse, color: [0.8, 0.74, 0.62]}}
  brass: {type: sphere, center: [0.045, 0.03, 0.02], radius: 0.03, material: {type: metal, color: [0.9, 0.65, 0.3], roughness: 0.3}}
  block: {type: box, center: [0.15, 0.04, -0.2], size: 0.08, rotate: [0, 30, 0], material: {type: diffuse, color: [0.5, 0.06, 0.05]}}
  a: {type: sphere, center: [-0.75, 0.33, -3], radius: 0.022, material: amber}
  b: {type: sphere, center: [-0.42, 0.24, -3.4], radius: 0.025, material: teal}
  c: {type: sphere, center: [-0.2, 0.4, -2.8], radius: 0.022, material: amber}
  d: {type: sphere, center: [0.12, 0.22, -3.2], radius: 0.025, material: rose}
  e: {type: sphere, center: [0.3, 0.3, -3], radius: 0.022, material: amber}
  f: {type: sphere, center: [0.78, 0.42, -3.5], radius: 0.025, material: teal}
  shade: {type: sphere, center: [-0.45, 0.5, 0.45], radius: 0.12, material: {type: emissive, radiance: [24, 19, 13]}}
