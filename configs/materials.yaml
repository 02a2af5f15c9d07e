# One of each material, on a checkered floor under a softbox.
camera: {position: [0, 1.7, 6.2], look_at: [0, 0.42, 0], focal_length_mm: 50, f_number: 1.0, focus_distance: 5.4}
film: {width: 900, height: 450}
render: {samples: 256, max_bounces: 8}
environment: {type: gradient, bottom: 0.02, top: [0.16, 0.2, 0.28]}
objects:
  floor:
    type: quad
    corner: [-12, 0, 8]
    edge_u: [24, 0, 0]
    edge_v: [0, 0, -24]
    material: {type: diffuse, color: {type: checker, even: 0.42, odd: 0.12, scale: 40}}
  matte: {type: sphere, center: [-1.35, 0.35, 0.8], radius: 0.35, material: {type: diffuse, color: [0.1, 0.35, 0.3]}}
  plastic: {type: sphere, center: [-0.45, 0.35, 1], radius: 0.35, material: {type: plastic, color: [0.55, 0.03, 0.02]}}
  glass: {type: sphere, center: [0.45, 0.35, 1], radius: 0.35, material: {type: glass}}
  copper: {type: sphere, center: [1.35, 0.35, 0.8], radius: 0.35, material: {type: metal, color: [0.95, 0.55, 0.35], roughness: 0.4}}
  mirror: {type: sphere, center: [-1.2, 0.55, -0.9], radius: 0.55, material: {type: metal, color: 0.85}}
  frosted: {type: box, center: [0.05, 0.501, -0.9], size: [0.6, 1, 0.6], rotate: [0, 35, 0], material: {type: glass, color: [0.75, 0.9, 1], roughness: 0.35}}
  satin: {type: box, center: [1.3, 0.4, -0.9], size: 0.8, rotate: [0, -25, 0], material: {type: plastic, color: [0.7, 0.45, 0.04], roughness: 0.35}}
  softbox: {type: quad, corner: [-4, 3.2, 0.5], edge_u: [2.2, 1.2, 0], edge_v: [0, 0, 2.5], material: {type: emissive, radiance: [9, 8.3, 7.2]}}
