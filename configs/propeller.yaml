# A rolling shutter bends the straight blades of a propeller at 3,000 rpm.
camera: {position: [0, 0, 4], look_at: [0, 0, 0], vfov: 32, shutter: {time: 1/8000, readout: 1/40}}
film: {width: 720, height: 480}
render: {samples: 32, max_bounces: 3}
environment: {type: gradient, bottom: [1.4, 1.3, 1.1], top: [0.1, 0.35, 1]}
lights:
  sun: {type: directional, direction: [1, -1, -1], irradiance: 2}
materials:
  paint: {type: plastic, color: [0.6, 0.05, 0.03], roughness: 0.3}
objects:
  hub: {type: sphere, center: [0, 0, 0], radius: 0.13, material: {type: metal, color: 0.8, roughness: 0.3}}
  across: {type: box, center: [0, 0, 0], size: [2, 0.12, 0.02], spin: [0, 0, 18000], material: paint}
  upright: {type: box, center: [0, 0, 0], size: [0.12, 2, 0.02], spin: [0, 0, 18000], material: paint}
