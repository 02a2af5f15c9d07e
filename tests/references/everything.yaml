# Every kind of material and light that Mitsuba models in the same way, through the photographic lens.
camera: {position: [0.3, 1.7, 5], look_at: [0, 0.4, 0], up: [0.1, 1, 0], focal_length_mm: 50, f_number: 0.7, focus_distance: 4}
film: {width: 32, height: 24, filter: gaussian}
render: {max_bounces: 5}
environment: {type: constant, radiance: [0.1, 0.12, 0.2]}
lights:
  bulb: {type: point, position: [2, 2, 2], intensity: [4, 2, 1]}
  sun: {type: directional, direction: [1, -2, -1], irradiance: 0.5}
  spot: {type: spot, position: [-1, 3, 1], direction: [0, -1, 0.1], intensity: [2, 9, 4], angle: 15, softness: 0}
objects:
  floor: {type: quad, corner: [-4, 0, 4], edge_u: [8, 0, 0], edge_v: [1, 0, -8], material: {type: diffuse, color: {type: checker, even: 0.7, odd: [0.2, 0.1, 0.1], scale: [8, 6]}}}
  plastic: {type: sphere, center: [-1.1, 0.4, 0.6], radius: 0.4, material: {type: plastic, color: [0.6, 0.1, 0.3], ior: 1.7}}
  frosted: {type: sphere, center: [0, 0.5, 0.8], radius: 0.45, material: {type: glass, color: [0.7, 0.9, 1], roughness: 0.6}}
  brushed: {type: box, center: [1.1, 0.6, 0], size: [0.5, 0.9, 0.7], rotate: [20, 35, -15], material: {type: metal, color: [0.9, 0.6, 0.3], roughness: 0.55}}
  brick: {type: box, center: [-0.6, 0.7, -1], size: [0.8, 0.3, 0.3], rotate: [0, 20, 30], material: {type: emissive, radiance: [2, 1.5, 0.5]}}
  globe: {type: sphere, center: [0.4, 1.2, -1.2], radius: 0.25, material: {type: emissive, radiance: [0.5, 1, 3]}}
